// The API's answers, for the type checker. This file is not served.

type Child = Node | string | number | null | undefined | false | Child[];
type Arguments = Record<string, string | number | boolean | null | undefined>;

/** What a page is given. `signal` is aborted when the operator leaves it. */
interface Visit {
  query: URLSearchParams;
  signal: AbortSignal;
  isAdmin: boolean;
}

interface Person {
  id: number;
  name: string;
  alias?: string | null;
}

interface Staff {
  name: string | null;
  roles: string[];
}

/** The counts are missing while the home does not answer. */
interface Status {
  version: string;
  io: string;
  uptime_seconds: number;
  problems: string[];
  history_minutes: number;
  players?: number;
  players_away?: number;
  parties?: number;
  lobbies?: number;
  rooms?: number;
  queued?: number;
  matches_made?: number;
  logins_waiting?: number;
  store_waiting?: number;
}

interface ClusterNode {
  id: number;
  name: string;
  home: boolean;
  stopping: boolean;
  cores: number;
  region: string | null;
  address: string | null;
  logins: number;
  seats: number;
}

interface CoreSample {
  lag_ms: number;
  cpu: number;
  connections: number;
  bytes_in: number;
  bytes_out: number;
  datagrams_in: number;
  datagrams_out: number;
  commands: number;
  p50_ms: number | null;
  p99_ms: number | null;
}

interface Sample {
  unix_millis: number;
  players: number | null;
  queued: number | null;
  lobbies: number | null;
  rooms: number | null;
  cores: (CoreSample | null)[];
}

interface Band {
  from_points: number;
  to_points: number;
  waiting: number;
  matched: number;
  mean_wait_seconds: number | null;
  longest_wait_seconds: number | null;
  mean_gap_points: number | null;
}

interface Queue {
  id: number;
  name: string;
  game: string;
  team_size: number;
  team_count: number;
  ladder: string | null;
  players: number;
  matches_made: number;
  mean_wait_seconds: number | null;
  bands: Band[];
  longest_waiting: { members: Person[]; points: number; waited_seconds: number }[];
}

interface Wait {
  queue: string;
  reason: string;
  waited_seconds: number;
  estimate_seconds: number | null;
}

interface Lobby {
  number: number;
  kind: string;
  game: string;
  name: string;
  map: string | null;
  started_at: string | null;
  members: (Person & { team: number | null; plays: boolean; connected: boolean; hosts: boolean })[];
}

interface Account extends Person {
  uuid: string;
  email: string | null;
  roles: string[];
  clan: string | null;
  created_at: string;
  online: boolean;
  banned_until: string | null;
  muted_until: string | null;
}

interface Standing {
  rank: number | null;
  rating: number;
  uncertainty: number;
  peak: number | null;
  wins: number;
  losses: number;
  draws: number;
  streak: number;
}

interface Sheet extends Account {
  played_seconds: number;
  connections: { game: string; client: string; address: string }[];
  party: Person[];
  lobby: number | null;
  lobby_game: string | null;
  queued: boolean;
  ratings: (Standing & { ladder: string })[];
  conduct: {
    distrusted: boolean;
    open_disputes: number;
    disputes_won: number;
    disputes_lost: number;
    appeals: number;
    false_reports: number;
    leaves: number;
    no_shows: number;
  };
}

interface Complaint {
  number: number;
  at: string;
  by: Person;
  about: Person;
  reason: number;
  comment: string;
  closed: boolean;
  chat_lines: number;
}

interface Login {
  origin: string;
  first_at: string;
  last_at: string;
  banned_until: string | null;
  shared_with: (Person & { banned_until: string | null })[];
}

interface PlayerHistory {
  former_names: { name: string; until: string }[];
  logins: Login[];
  sanctions: AuditEntry[];
  reports: Complaint[];
  incidents: { match: number; kind: string; at: string }[];
}

interface OriginBan {
  origin: string;
  banned_until: string;
  at: string;
  by: Person | null;
  reason: string;
}

interface Channel {
  channel: string;
  topic: string | null;
  operators: Person[];
}

interface Case {
  number: number;
  ladder: string | null;
  map: string | null;
  started_at: string;
  state: string;
  outcome: string | null;
  players: (Person & {
    team: number | null;
    rating_before: number | null;
    rating_after: number | null;
    believed: boolean;
  })[];
  reports: { by: Person; outcome: string; trusted: boolean; late: boolean; appeal: boolean }[];
  recordings: string[];
}

interface Ladder {
  name: string;
  system: string;
  season: number;
  ranked: number;
}

interface Calibration {
  matches: number;
  brier_score: number | null;
  bins: { matches: number; predicted: number; actual: number }[];
}

interface Recording {
  id: string;
  started_at: string;
  info: {
    lobbyName?: string;
    missionName?: string;
    duration?: number;
    metadata?: { players: { name: string }[]; errored: boolean };
  };
}

interface AuditEntry {
  number: number;
  at: string;
  by: Person | null;
  action: string;
  subject: Person | null;
  details: string;
  reason: string;
}

interface ImportAnswer {
  count: number;
  dry_run?: boolean;
  summary?: Record<string, number>;
  unused_columns?: string[];
}

interface Pilot {
  id: string;
  name: string;
  seat: number | null;
  team: number | null;
  entity: number | null;
}

interface LobbyInfo {
  name: string;
  mission: string;
  private: boolean;
  connected: boolean;
  players: Pilot[];
}

/** East, north, up and heading. */
type Place = [number, number, number, number];
type Kind = "player" | "air" | "ground" | "missile";
type Ending = "finished" | "damaged" | "full" | "dropped" | "forbidden";

type SceneLine = { t: number } & (
  | { event: "start"; duration: number | null }
  | { event: "live"; delay: number }
  | ({ event: "lobby" } & LobbyInfo)
  | { event: "spawn"; id: number; kind: Kind; name: string; owner: string; at: Place }
  | { event: "move"; to: [number, Place][] }
  | { event: "die" | "gone"; id: number; at: Place }
  | { event: "log"; text: string }
  | { event: "join" | "leave"; seat: number; dropped?: boolean }
  | { event: "messages"; counts: [number, number][] }
  | { event: "beat" }
  | { event: "end"; why: Ending }
);

/** The calls that only read, and what each gives. */
interface Answers {
  whoami: Staff;
  status: Status;
  history: Sample[];
  audit: AuditEntry[];
  nodes: ClusterNode[];
  players: Account[];
  player: Sheet;
  "player-history": PlayerHistory;
  reports: Complaint[];
  report: Complaint & { chat: { at: string; place: string; sender: Person; text: string }[] };
  bans: { total: number; bans: OriginBan[] };
  channels: Channel[];
  queues: Queue[];
  why: Wait[];
  lobbies: { total: number; lobbies: Lobby[] };
  ladders: Ladder[];
  ladder: { season: number; rows: (Person & Standing)[] };
  calibration: Calibration;
  matches: Case[];
  disputes: Case[];
  recordings: Recording[];
  streams: { total: number; streams: (LobbyInfo & { id: string })[] };
}
