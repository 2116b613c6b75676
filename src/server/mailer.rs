//! Sends the world's emails over SMTP, from a thread of its own.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use crossbeam_channel::{Receiver, Sender, bounded};
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp;
use lettre::{Message, SmtpTransport, Transport};
use url::{Host, Url};

use crate::protocols::config::{InvalidValue, table};
use muster_engine::{give_way_to_shards, spawn_essential};
use muster_model::{Email, Secret};

const WAITING_MAX: usize = 1024;
const TIMEOUT: Duration = Duration::from_secs(15);
const FINISH_TIME: Duration = Duration::from_secs(5);
const ATTEMPTS_MAX: u8 = 3;
const RETRY_PAUSE: Duration = Duration::from_mins(1);

table!(SmtpConfig { url: Option<Secret> = None, from: Option<String> = None });

/// Dropping it ends the thread, once the waiting emails are sent.
#[derive(Debug)]
pub struct Mailer {
    queue: Sender<Email>,
    /// Closes when the thread ends.
    ended: Receiver<()>,
}

impl SmtpConfig {
    pub fn check(&self) -> Result<(), InvalidValue> {
        let invalid =
            |key: &str, error: anyhow::Error| InvalidValue::new(key, format!("{key}: {error:#}"));
        match (&self.url, &self.from) {
            (None, _) => Ok(()),
            (Some(_), None) => Err(InvalidValue::new("smtp", "smtp.url needs an smtp.from")),
            (Some(url), Some(from)) => {
                transport(url).map_err(|error| invalid("smtp.url", error))?;
                sender(from).map(drop).map_err(|error| invalid("smtp.from", error))
            }
        }
    }
}

impl Mailer {
    /// `None` if no SMTP server is configured.
    pub fn start(config: &SmtpConfig) -> anyhow::Result<Option<Self>> {
        let (Some(url), Some(from)) = (&config.url, &config.from) else { return Ok(None) };
        let (transport, from, (queue, waiting)) =
            (transport(url)?, sender(from)?, bounded(WAITING_MAX));
        let (running, ended) = bounded(0);
        spawn_essential("mailer".to_owned(), move || {
            give_way_to_shards();
            run(&waiting, |email| deliver(&transport, &from, email));
            drop(running);
        })?;
        Ok(Some(Self { queue, ended }))
    }

    /// Waits, though not for long, until the waiting emails are sent.
    pub fn finish(self) {
        drop(self.queue);
        if self.ended.recv_timeout(FINISH_TIME).is_err_and(|error| error.is_timeout()) {
            tracing::warn!("some emails were not sent in time");
        }
    }

    pub fn send(&self, email: Email) {
        if let Err(refused) = self.queue.try_send(email) {
            tracing::warn!(
                name = refused.into_inner().name,
                "an email was not sent: too many are waiting"
            );
        }
    }
}

/// Emails carry codes, so a server on another machine must offer TLS, unless the URL says otherwise.
fn transport(url: &Secret) -> anyhow::Result<SmtpTransport> {
    let mut url = Url::parse(url.text())?;
    ensure!(["smtp", "smtps"].contains(&url.scheme()), "it must start with smtp:// or smtps://");
    let is_local = match Host::parse(url.host_str().context("it names no host")?)? {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    if url.scheme() == "smtp" && !is_local && url.query().is_none() {
        url.set_query(Some("tls=required"));
    }
    ensure!(
        url.query().is_none_or(|query| ["tls=required", "tls=opportunistic"].contains(&query)),
        "its only options are ?tls=required and ?tls=opportunistic"
    );
    Ok(SmtpTransport::from_url(url.as_str())?.timeout(Some(TIMEOUT)).build())
}

fn sender(from: &str) -> anyhow::Result<Mailbox> {
    from.parse().context("expected an address, or one such as `My Game <games@example.org>`")
}

/// An email that must be tried again waits aside, so that it delays no other.
fn run(waiting: &Receiver<Email>, deliver: impl Fn(&Email) -> anyhow::Result<()>) {
    let mut retries = VecDeque::<(Instant, Email, u8)>::new();
    loop {
        let next = match retries.front() {
            Some(&(due, ..)) => waiting.recv_deadline(due),
            None => waiting.recv().map_err(Into::into),
        };
        let (email, attempt) = match next {
            Ok(email) => (email, 1),
            Err(_) if let Some((_, email, attempt)) = retries.pop_front() => (email, attempt),
            Err(_) => return,
        };
        let Err(error) = deliver(&email) else { continue };
        let may_pass = error.downcast_ref::<smtp::Error>().is_some_and(|own| !own.is_permanent());
        if may_pass && attempt < ATTEMPTS_MAX && retries.len() < WAITING_MAX {
            retries.push_back((Instant::now() + RETRY_PAUSE, email, attempt + 1));
        } else {
            tracing::warn!(name = email.name, "an email was not sent: {error:#}");
        }
    }
}

fn deliver(transport: &SmtpTransport, from: &Mailbox, email: &Email) -> anyhow::Result<()> {
    let message = Message::builder()
        .from(from.clone())
        .to(Mailbox::new(None, email.to.parse()?))
        .subject(email.subject())
        .message_id(None)
        .header(ContentType::TEXT_PLAIN)
        .body(email.body())?;
    Ok(transport.send(&message).map(drop)?)
}
