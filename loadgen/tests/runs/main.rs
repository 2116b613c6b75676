//! Runs the load generator as its users do.

mod compare;
mod outputs;
mod recovery;
mod remote;
mod scenarios;
mod support;
mod threads;
