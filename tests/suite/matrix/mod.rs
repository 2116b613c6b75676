mod captures;
mod connection_test;
mod handshake;
mod library;
mod lossy;
mod raw;
mod reliability;
mod robustness;
