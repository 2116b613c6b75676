//! AES-128-GCM, from aws-lc if the feature `aws-lc` is on, and otherwise in pure Rust.
//!
//! For a datagram of a hundred bytes aws-lc takes a fraction of the time, but it needs a C compiler.

#[cfg(feature = "aws-lc")]
pub(super) use aws_lc::Cipher;
#[cfg(not(feature = "aws-lc"))]
pub(super) use portable::Cipher;

pub(super) type Tag = [u8; 16];
pub(super) type Nonce = [u8; 12];

const SHORT_ENOUGH: &str = "a datagram is far shorter than AES-GCM's limit";

#[cfg(feature = "aws-lc")]
mod aws_lc {
    use aws_lc_rs::aead::{self, AES_128_GCM, Aad, LessSafeKey, UnboundKey};

    use super::{Nonce, SHORT_ENOUGH, Tag};

    pub struct Cipher(LessSafeKey);

    impl Cipher {
        pub fn new(key: [u8; 16]) -> Self {
            Self(LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key).expect("it has the length")))
        }

        pub fn encrypt(&self, nonce: Nonce, header: &[u8], text: &mut [u8]) -> Tag {
            let nonce = aead::Nonce::assume_unique_for_key(nonce);
            let tag = self.0.seal_in_place_separate_tag(nonce, Aad::from(header), text);
            tag.expect(SHORT_ENOUGH).as_ref().try_into().expect("it has the length")
        }

        /// `sealed` ends in the tag. Returns the length of the text that it now starts with.
        pub fn decrypt(&self, nonce: Nonce, header: &[u8], sealed: &mut [u8]) -> Option<usize> {
            let nonce = aead::Nonce::assume_unique_for_key(nonce);
            Some(self.0.open_in_place(nonce, Aad::from(header), sealed).ok()?.len())
        }
    }
}

#[cfg(any(test, not(feature = "aws-lc")))]
mod portable {
    use aes_gcm::{AeadInOut, Aes128Gcm, KeyInit};

    use super::{Nonce, SHORT_ENOUGH, Tag};

    pub struct Cipher(Aes128Gcm);

    impl Cipher {
        pub fn new(key: [u8; 16]) -> Self {
            Self(Aes128Gcm::new(&key.into()))
        }

        pub fn encrypt(&self, nonce: Nonce, header: &[u8], text: &mut [u8]) -> Tag {
            self.0
                .encrypt_inout_detached(&nonce.into(), header, text.into())
                .expect(SHORT_ENOUGH)
                .into()
        }

        pub fn decrypt(&self, nonce: Nonce, header: &[u8], sealed: &mut [u8]) -> Option<usize> {
            let (text, &mut tag) = sealed.split_last_chunk_mut::<16>()?;
            let length = text.len();
            self.0.decrypt_inout_detached(&nonce.into(), header, text.into(), &tag.into()).ok()?;
            Some(length)
        }
    }
}

#[cfg(all(test, feature = "aws-lc"))]
mod tests {
    use super::*;

    #[test]
    fn the_two_agree() {
        let (fast, portable) = (Cipher::new([1; 16]), portable::Cipher::new([1; 16]));
        for length in [0, 1, 100, 1204] {
            let (mut sealed, mut other) = (vec![7; length], vec![7; length]);
            let tags = [
                fast.encrypt([2; 12], b"id", &mut sealed),
                portable.encrypt([2; 12], b"id", &mut other),
            ];
            assert_eq!((&sealed, tags[0]), (&other, tags[1]));
            sealed.extend(tags[0]);
            assert_eq!(portable.decrypt([2; 12], b"di", &mut sealed.clone()), None);
            assert_eq!(portable.decrypt([2; 12], b"id", &mut sealed), Some(length));
            assert_eq!(sealed[..length], vec![7; length]);
        }
    }
}
