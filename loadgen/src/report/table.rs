//! The report as text.

use std::fmt::{self, Display};

use super::{Attack, Capacity, LoginCost, Obstacle, Report, Stalled, Trial, Verdict};
use crate::latencies::Percentiles;
use crate::threads::ThreadLoad;

impl Display for Trial {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let verdict = match self.obstacle {
            None => "",
            Some(Obstacle::Latency) => ", too slow",
            Some(Obstacle::Failures) => ", with errors or violations",
            Some(Obstacle::Generator) => ", but the generator could not keep up",
            Some(Obstacle::AddressLimit) => ", but the server limits one address",
        };
        write!(out, "{:8} players: p99 {} us{verdict}", self.players, self.p99_us)
    }
}

impl Display for Capacity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.trials.iter().try_for_each(|trial| writeln!(out, "{trial}"))?;
        let claim = format!("players can play at once within a p99 of {} us", self.bound_us);
        let (players, first) = (self.players.unwrap_or(0), self.trials[0].players);
        match self.verdict {
            Verdict::Measured => writeln!(out, "{players} {claim}"),
            Verdict::AtLeast => writeln!(out, "at least {players} {claim}"),
            Verdict::Fewer => writeln!(out, "fewer than {first} {claim}"),
            Verdict::Inconclusive => {
                writeln!(out, "inconclusive: the first trial did not test the server's speed")
            }
        }?;
        if self.limit() == Some(Obstacle::Generator) {
            let or_fewer =
                if self.players.is_none() { ", or start with fewer --players" } else { "" };
            writeln!(
                out,
                "The generator was the limit. Give it more --threads and cores{or_fewer}."
            )?;
        }
        Ok(())
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { players, completed, errors, violations, io, cores, messages, .. } = self;
        if let Some(capacity) = &self.capacity {
            writeln!(out, "{capacity}")?;
        }
        writeln!(
            out,
            "{completed} of {players} players completed: {errors} errors, {violations} violations"
        )?;
        for (kind, count) in &self.errors_by_kind {
            writeln!(out, "  error, {count} times: {}", kind.escape_debug())?;
        }
        for (kind, count) in &self.violations_by_kind {
            writeln!(out, "  violation, {count} times: {kind:?}")?;
        }
        self.advice.iter().try_for_each(|advice| writeln!(out, "{advice}"))?;
        if self.retries + self.seats_lost > 0 {
            writeln!(
                out,
                "players connected again {} times, and {} lost their room",
                self.retries, self.seats_lost
            )?;
        }
        if let Some(seconds) = self.recovery_seconds {
            writeln!(out, "the last was back after {seconds:.1} s")?;
        }
        if let Some(Attack { commands_answered, sent_bytes, rounds, .. }) = self.attack {
            writeln!(
                out,
                "the attackers sent {} MiB, had {commands_answered} commands answered, and ran every attack {rounds} times",
                sent_bytes >> 20
            )?;
        }
        if let Some(Stalled { count, dropped }) = self.stalled {
            writeln!(out, "the server dropped {dropped} of {count} stalled spectators")?;
        }
        writeln!(out, "\nlatency (us)       count       p50       p99     p99.9       max")?;
        for (name, Percentiles { count, p50, p99, p999, max }) in &self.latencies_us {
            writeln!(out, "{name:14}{count:10}{p50:10}{p99:10}{p999:10}{max:10}")?;
        }
        match io.as_ref().zip(*cores) {
            Some((io, cores)) => write!(out, "\nserver: {}, {cores} shard(s)", io.escape_debug())?,
            None => write!(out, "\nserver: driver and shards unknown")?,
        }
        if let Some(server) = &self.server {
            write!(
                out,
                ", {:.2} cores busy, {} MiB",
                server.load_cores,
                server.resident_bytes >> 20
            )?;
            write!(out, " ({} bytes more per player)", server.bytes_per_player)?;
            write!(out, ", {} MiB at its peak", server.peak_resident_bytes >> 20)?;
            if let Some(micros) = server.cpu_us_per_message {
                write!(out, "\nserver CPU per message: {micros:.1} us, over {messages} messages")?;
            }
        } else {
            write!(out, "; its CPU and memory cannot be read from here")?;
        }
        writeln!(out)?;
        for LoginCost { online, cpu_us, cpu_us_with_handshakes } in &self.login_costs {
            writeln!(
                out,
                "server CPU per login with {online} online: {cpu_us:.0} us, or \
                 {cpu_us_with_handshakes:.0} us with its TLS handshakes"
            )?;
        }
        let threads = self.generator.threads.iter().enumerate();
        for (index, thread) in threads.filter(|(_, thread)| thread.was_bottleneck) {
            let ThreadLoad { load_cores, waiting_share, lateness_p99_us, .. } = *thread;
            write!(
                out,
                "The generator was the bottleneck, so the latencies overstate the server's: thread {} \
                 of {} sent up to {lateness_p99_us} us late (p99)",
                index + 1,
                self.generator.threads.len()
            )?;
            if let Some((load, waiting)) = load_cores.zip(waiting_share) {
                let percent = 100.0 * waiting;
                write!(
                    out,
                    ", used {load:.2} cores, and waited for one {percent:.0}% of the time"
                )?;
            }
            writeln!(out, ".")?;
        }
        Ok(())
    }
}
