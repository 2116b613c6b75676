//! An SMTP server on loopback, which keeps what it is sent.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};

use super::live::PATIENCE;

pub struct Smtp {
    port: u16,
    emails: Receiver<Email>,
}

#[derive(Debug)]
pub struct Email {
    pub to: String,
    /// The headers and the body.
    pub lines: Vec<String>,
}

impl Smtp {
    pub fn start() -> Self {
        let (listener, (sender, emails)) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(), channel());
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            listener.incoming().for_each(|socket| _ = serve(&socket.unwrap(), &sender))
        });
        Self { port, emails }
    }

    pub fn config(&self) -> String {
        format!(
            "smtp = {{ url = 'smtp://127.0.0.1:{}', from = 'Game <game@example.org>' }}\n",
            self.port
        )
    }

    /// Emails come in order, so this also shows that no other was sent before it.
    #[track_caller]
    pub fn next(&self, to: &str, subject: &str) -> Email {
        let email = self.emails.recv_timeout(PATIENCE).unwrap();
        assert!(
            email.to == to && email.lines.contains(&format!("Subject: {subject}")),
            "{email:?}"
        );
        email
    }
}

impl Email {
    /// The code or password, which has a paragraph to itself.
    pub fn secret(&self) -> &str {
        &self.lines.split(String::is_empty).nth(2).unwrap()[0]
    }
}

fn serve(mut socket: &TcpStream, emails: &Sender<Email>) -> io::Result<()> {
    let (mut lines, mut to) = (BufReader::new(socket).lines().map_while(Result::ok), String::new());
    socket.write_all(b"220 ready\r\n")?;
    while let Some(line) = lines.next() {
        if let Some(address) = line.strip_prefix("RCPT TO:") {
            to = address.trim_matches(['<', '>']).to_owned();
        } else if line == "DATA" {
            socket.write_all(b"354 go on\r\n")?;
            let lines = lines.by_ref().take_while(|line| line != ".").collect();
            _ = emails.send(Email { to: to.clone(), lines });
        }
        socket.write_all(b"250 ok\r\n")?;
    }
    Ok(())
}
