//! nginx, answering every request with one body.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::process::{Process, find_program};

/// Starts nginx with the certificate in Muster's `data_dir`, and returns it with its port.
pub fn start(data_dir: &Path, body: &str) -> Result<(Process, u16)> {
    let directory = tempfile::tempdir()?;
    fs::copy(data_dir.join("rlink-leaf.pem"), directory.path().join("leaf.pem"))?;
    // nginx refuses port 0.
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
    // Without a master, the one process is the worker. It writes its pid file, our ready file, once
    // it has bound the port.
    let config = format!(
        "daemon off; master_process off; pid ready; error_log stderr;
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
    fs::write(directory.path().join("nginx.conf"), config)?;
    let mut command = Command::new(find_program("nginx", "nginx-light")?);
    command.arg("-p").arg(directory.path()).args(["-c", "nginx.conf", "-e", "stderr"]);
    Ok((Process::start("nginx", &mut command, directory)?, port))
}
