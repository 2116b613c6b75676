//! The protocols. Each translates its wire format to and from the model's commands and pushes.
//!
//! No protocol imports another. They share the transports `lines` and `web`, the building blocks in
//! `config`, and the files of this folder. `registration` says what a protocol must provide.

/// Lists the TCP protocols as `folder::Name`. The folder's name is also the protocol's name in
/// `--protocols` and its table in the configuration, and the folder exports that table as `Config`.
///
/// Add new ones at the end: the order numbers the fronts and lanes, on which nodes must agree.
macro_rules! with_protocols {
    ($declare:ident) => {
        $declare! {
            spring::Spring,
            angen::Angen,
            rlink::Rlink,
            liveview::Liveview,
        }
    };
}

macro_rules! declare_modules {
    ($($folder:ident::$name:ident,)*) => {
        $(pub mod $folder;)*

        /// A value of `--protocols` and of the key `protocols`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize, clap::ValueEnum)]
        #[serde(rename_all = "lowercase")]
        pub enum Protocol {
            Matrix,
            $($name,)*
        }

        impl Protocol {
            pub fn name(self) -> &'static str {
                match self {
                    Self::Matrix => "matrix",
                    $(Self::$name => stringify!($folder),)*
                }
            }
        }
    };
}

with_protocols!(declare_modules);
pub(crate) use with_protocols;

mod address_limits;
pub(crate) mod config;
mod descriptors;
mod front;
pub mod lanes;
mod lines;
pub(crate) mod private_file;
mod proxies;
pub mod recordings;
pub mod registration;
pub mod relay;
mod room_access;
mod room_address;
mod shared_settings;
pub mod web;

pub use address_limits::AddressLimits;
pub use descriptors::Descriptors;
pub use front::{Context, Front, SavedState, Unfinished};
pub use proxies::{Preface, TrustedProxies};
pub use room_access::{RoomAccess, RoomNotice};
pub use room_address::RoomAddress;
pub use shared_settings::SharedSettings;
