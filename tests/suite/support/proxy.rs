//! A port that leads to a server, and can be cut or led elsewhere.

use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Proxy {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

struct State {
    target: SocketAddr,
    is_cut: bool,
    /// Each client's connection, and its server's.
    pairs: Vec<[Arc<TcpStream>; 2]>,
}

impl Proxy {
    pub fn start(target: SocketAddr) -> Self {
        Self::on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(), target)
    }

    pub fn on(listener: TcpListener, target: SocketAddr) -> Self {
        let state = Arc::new(Mutex::new(State { target, is_cut: false, pairs: Vec::new() }));
        let (address, shared) = (listener.local_addr().unwrap(), Arc::downgrade(&state));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(state) = shared.upgrade() else { return };
                let mut state = state.lock().unwrap();
                if let (false, Ok(server)) = (state.is_cut, TcpStream::connect(state.target)) {
                    let [near, far] = state.pairs.push_mut([client, server].map(Arc::new)).clone();
                    let (client, server) = (near.clone(), far.clone());
                    // The server is never told that a client has gone, as when a network fails.
                    std::thread::spawn(move || std::io::copy(&mut &*client, &mut &*server));
                    std::thread::spawn(move || {
                        let _ = std::io::copy(&mut &*far, &mut &*near);
                        near.shutdown(Shutdown::Both)
                    });
                }
            }
        });
        Self { address, state }
    }

    /// Ends every connection on the client's side alone, and takes no more.
    pub fn cut(&self) {
        let mut state = self.state.lock().unwrap();
        state.is_cut = true;
        state.pairs.iter().for_each(|[client, _]| _ = client.shutdown(Shutdown::Both));
    }

    pub fn lead_to(&self, target: SocketAddr) {
        let mut state = self.state.lock().unwrap();
        (state.target, state.is_cut) = (target, false);
    }
}
