//! Muster and nginx as child processes, on loopback.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use muster::unstable::engine::IoMode;
use muster::unstable::server::Ready;

const START_UP_MAX: Duration = Duration::from_secs(90);

pub struct Server {
    pub name: String,
    pub port: u16,
    child: Child,
}

impl Server {
    pub fn muster(data_dir: &Path, io: IoMode) -> anyhow::Result<Self> {
        let [config, ready, log] = ["toml", "json", "log"].map(|end| data_dir.with_extension(end));
        // All the load comes from one address.
        fs::write(&config, "[limits]\nexempt_addresses = [\"127.0.0.1\"]\n")?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_muster"));
        command.args(["serve", "--ephemeral-ports", "--cores=1", &format!("--io={io}")]);
        command.arg("--data-dir").arg(data_dir).arg("--config").arg(config);
        command.arg("--ready-file").arg(&ready);
        Self::start(format!("Muster, {io}"), command, &log, || {
            let ready: Ready = serde_json::from_slice(&fs::read(&ready).ok()?).ok()?;
            Some(ready.listeners.get("rlink")?.port())
        })
    }

    /// It answers every request with `body`, under the certificate in Muster's `data_dir`.
    pub fn nginx(
        program: &Path,
        directory: &Path,
        data_dir: &Path,
        body: &str,
    ) -> anyhow::Result<Self> {
        fs::create_dir(directory)?;
        fs::copy(data_dir.join("rlink-leaf.pem"), directory.join("leaf.pem"))?;
        // nginx refuses port 0.
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        // With no master, the one process is the worker.
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr;
             events {{ use epoll; worker_connections 1024; }}
             http {{
                 access_log off; server_tokens off; tcp_nodelay on;
                 keepalive_requests 1000000000; keepalive_timeout 300s;
                 client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
                 scgi_temp_path temp; uwsgi_temp_path temp;
                 server {{
                     listen 127.0.0.1:{port} ssl;
                     ssl_certificate leaf.pem; ssl_certificate_key leaf.pem;
                     ssl_protocols TLSv1.3; ssl_buffer_size 4k;
                     default_type 'application/json;charset=utf-8';
                     return 200 '{body}';
                 }}
             }}"
        );
        fs::write(directory.join("nginx.conf"), config)?;
        let mut command = Command::new(program);
        command.arg("-p").arg(directory).args(["-c", "nginx.conf", "-e", "stderr"]);
        // It writes its id only once the port is its own.
        Self::start("nginx".to_owned(), command, &directory.join("log"), || {
            let is_up = directory.join("nginx.pid").exists()
                && TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
            is_up.then_some(port)
        })
    }

    fn start(
        name: String,
        mut command: Command,
        log: &Path,
        port_once_ready: impl Fn() -> Option<u16>,
    ) -> anyhow::Result<Self> {
        let child = command.stderr(File::create(log)?).spawn();
        let child = child.with_context(|| format!("cannot start {name}"))?;
        let (mut server, deadline) = (Self { name, port: 0, child }, Instant::now() + START_UP_MAX);
        while server.child.try_wait()?.is_none() && Instant::now() < deadline {
            if let Some(port) = port_once_ready() {
                server.port = port;
                return Ok(server);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        bail!("{} did not start: {}", server.name, fs::read_to_string(log)?.trim());
    }

    /// Of all its threads, in the kernel too.
    pub fn cpu(&self) -> anyhow::Result<Duration> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id()))?.flatten();
        let nanos = threads.filter_map(|thread| {
            let text = fs::read_to_string(thread.path().join("schedstat")).ok()?;
            text.split(' ').next()?.parse::<u64>().ok()
        });
        Ok(Duration::from_nanos(nanos.sum()))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
