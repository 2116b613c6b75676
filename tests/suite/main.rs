//! The integration tests. They share one binary, which links once.

mod angen;
mod command_line;
mod engine;
mod matrix;
mod rooms;
mod spring;
mod store;
mod support;
mod tls;
