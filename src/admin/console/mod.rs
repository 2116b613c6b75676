//! The console's files, which are part of the binary. `.ci/console` checks and tests them.

macro_rules! embed {
    ($($name:literal,)*) => { &[$(($name, include_str!($name))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "api.js",
    "charts/calibration.js",
    "charts/time.js",
    "icon.svg",
    "index.html",
    "main.js",
    "map/camera.js",
    "map/panels.js",
    "map/playback.js",
    "map/room.js",
    "map/scene.js",
    "map/timeline.js",
    "map/world.js",
    "pages/audit.js",
    "pages/bans.js",
    "pages/cases.js",
    "pages/channels.js",
    "pages/ladders.js",
    "pages/lobbies.js",
    "pages/matches.js",
    "pages/nodes.js",
    "pages/overview.js",
    "pages/player-history.js",
    "pages/player-orders.js",
    "pages/player.js",
    "pages/players.js",
    "pages/queues.js",
    "pages/recordings.js",
    "pages/reports.js",
    "pages/sign-in.js",
    "pages/transfer.js",
    "pages/viewer.js",
    "routes.js",
    "shell.js",
    "styles/base.css",
    "styles/pages.css",
    "styles/parts.css",
    "styles/shell.css",
    "ui/canvas.js",
    "ui/colours.js",
    "ui/dialog.js",
    "ui/dom.js",
    "ui/feed.js",
    "ui/format.js",
    "ui/widgets.js",
];

/// Returns the content type and the text of the file at this URL path.
pub fn file(path: &str) -> Option<(&'static str, &'static str)> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let &(name, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let content_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((content_type, text))
}
