//! The `hostile` scenario: the costliest input for every command, beside ordinary players.

mod attacker;
mod bystander;
mod connection;
mod room_attacker;
mod script;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, ensure};
use rustix::process::{Pid, Resource, Rlimit, prlimit};

use self::attacker::{Attacker, Front};
use self::bystander::Bystander;
use self::connection::Connection;
use self::script::{Facts, Script};
use crate::arguments::{Arguments, BYSTANDERS};
use crate::journey;
use crate::report::{Attack, Report};
use crate::tally::Tally;
use crate::target::Target;

/// It adds listeners, and fits the buffers to the cap on memory. Every other limit has its default.
const SERVER_CONFIG: &str =
    "ports = { angen_plain = 0, rlink_plain = 0 }\nlimits.buffer_megabytes = 64";
pub const MEMORY_BYTES: u64 = 512 << 20;
/// Each attacker has these connections.
const FRONTS: [Front; 9] = [
    Front::Spring,
    Front::Angen,
    Front::AngenSocket,
    Front::AngenHttp,
    Front::AngenHttp,
    Front::Rlink,
    Front::LiveView,
    Front::LiveViewHttp,
    Front::Services,
];
/// The index of the first source address, which is above those of the journey's players.
const FIRST_SOURCE: usize = 1 << 21;

/// What the threads of a run share.
pub struct Shared {
    /// `listeners` and `scripts` are in the order of [`Front::ALL`].
    listeners: Vec<SocketAddr>,
    scripts: [Script; Front::ALL.len()],
    room_script: Script,
    is_over: AtomicBool,
    answered: AtomicUsize,
    sent_bytes: AtomicUsize,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<Report> {
    ensure!(
        arguments.uses_throwaway_server(),
        "`hostile` runs only against its own throwaway server"
    );
    let service_token = format!("{:032x}", rand::random::<u128>());
    let config = format!("{SERVER_CONFIG}\nadmin.service_token = '{service_token}'");
    let target = Target::open(arguments, |_| config.clone())?;
    let cap = Rlimit { current: Some(MEMORY_BYTES), maximum: Some(MEMORY_BYTES) };
    let pid = target.local_pid().context("the throwaway server has ended")?;
    prlimit(Pid::from_raw(pid.try_into()?), Resource::Data, cap)?;
    let shared = &Shared {
        listeners: Front::ALL
            .iter()
            .map(|front| target.listener(front.listener()))
            .collect::<Result<_, _>>()?,
        scripts: Front::ALL.map(Front::script),
        room_script: room_attacker::script(),
        is_over: AtomicBool::new(false),
        answered: AtomicUsize::new(0),
        sent_bytes: AtomicUsize::new(0),
    };
    let accounts = &target.extras;
    let bystanders = (0..BYSTANDERS)
        .map(|index| Bystander::arrive(shared, FIRST_SOURCE + index, &accounts.token(index)));
    let bystanders = bystanders.collect::<anyhow::Result<Vec<_>>>()?;
    let count = arguments.attackers as usize;
    let source = |index| FIRST_SOURCE + BYSTANDERS + index % arguments.attacker_addresses as usize;
    let mut seated = Vec::new();
    for index in 0..if arguments.no_accounts { 0 } else { count / 2 * 2 } {
        let listener = shared.listeners[Front::Angen as usize];
        seated.push(Connection::open(listener, source(index), &shared.is_over)?);
        seated[index].log_in(&accounts.token(BYSTANDERS + count + index))?;
    }
    let mut tickets = room_attacker::take_seats(&mut seated)?;
    tickets.resize_with(count, || None);
    let matrix = target.listener("matrix")?;
    let attackers = Vec::from_iter((0..count).flat_map(|index| {
        let (own, victim) = (accounts.identity(BYSTANDERS + index), index % BYSTANDERS);
        let facts = Facts::from([
            ("name", own.name),
            ("password", if arguments.no_accounts { "wrong".to_owned() } else { own.password }),
            ("mate", accounts.identity(BYSTANDERS + (index + 1) % count).name),
            ("victim", accounts.identity(victim).name),
            (
                "service_token",
                if arguments.no_accounts { "wrong" } else { &service_token }.to_owned(),
            ),
            ("victim_id", bystanders[victim].id.clone()),
        ]);
        let source = source(index);
        let account = (!arguments.no_accounts).then_some(index);
        FRONTS.map(|front| Attacker { shared, front, source, account, facts: facts.clone() })
    }));

    let (mut report, tally) = std::thread::scope(|scope| {
        let bystanders =
            Vec::from_iter(bystanders.into_iter().map(|one| scope.spawn(|| one.run())));
        attackers.into_iter().for_each(|one| _ = scope.spawn(|| at_low_priority(|| one.run())));
        for (index, ticket) in tickets.into_iter().enumerate() {
            let attack = move || room_attacker::run(shared, matrix, source(index), index, ticket);
            scope.spawn(move || at_low_priority(attack).expect("UDP works on loopback"));
        }
        let report = journey::run(arguments, &target);
        shared.is_over.store(true, Relaxed);
        let report = report?;
        let mut tally = Tally::new(report.clock);
        for (waits, errors) in
            bystanders.into_iter().map(|one| one.join().expect("it does not panic"))
        {
            waits.into_iter().for_each(|wait| tally.requests.record(wait.start, wait.end));
            errors.iter().for_each(|error| tally.error(error));
        }
        anyhow::Ok((report, tally))
    })?;
    report.add_attack(
        tally,
        Attack {
            commands_answered: shared.answered.load(Relaxed),
            sent_bytes: shared.sent_bytes.load(Relaxed),
            rounds: shared
                .scripts
                .iter()
                .chain([&shared.room_script])
                .map(Script::rounds)
                .min()
                .unwrap_or(0),
            memory_cap_bytes: MEMORY_BYTES,
        },
    );
    Ok(report)
}

/// Lowers the thread's priority. Real attackers have their own machines, so these must not take the
/// server's CPU.
fn at_low_priority<T>(attack: impl FnOnce() -> T) -> T {
    let _ = rustix::process::nice(19);
    attack()
}
