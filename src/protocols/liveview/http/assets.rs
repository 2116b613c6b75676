//! The routes for the viewer's own files, and those under `/api/workshop/`.

use percent_encoding::percent_decode_str;

use crate::protocols::liveview::assets::{Asset, MissionInfo, WorkshopItem};
use crate::protocols::liveview::downloads::Delivery;
use crate::protocols::liveview::files::Source;
use crate::protocols::liveview::responses::ANY_ORIGIN;
use crate::protocols::liveview::services::Services;
use crate::protocols::liveview::settings::LiveViewSettings;
use crate::protocols::web::{Peer, Web};
use muster_wire::http::{Head, Negotiation, Response, Status};

pub fn page(path: &[&str], settings: &LiveViewSettings) -> Option<Asset> {
    let root = settings.config.viewer_directory.clone()?;
    Some(Asset::Page(root, path.iter().copied().map(decode).collect()))
}

/// `path` is what follows `/api/workshop/`.
pub fn image(path: &[&str], settings: &LiveViewSettings) -> Option<Asset> {
    let item = match *path {
        ["map" | "mapBuiltin", pack, map, layer] => {
            WorkshopItem::map_layer(&decode(pack), &decode(map), layer.parse().ok()?)
        }
        ["preview", pack, mission] => WorkshopItem::preview(&decode(pack), &decode(mission)),
        _ => return None,
    };
    Some(Asset::Workshop(settings.config.workshop_directory.clone()?, item))
}

/// With no workshop directory, sends an empty mission. A viewer with no answer draws no ground.
pub fn send_mission(
    web: &mut Web,
    peer: Peer,
    head: &Head,
    (pack, mission): (&str, &str),
    services: &mut Services,
) {
    if let Some(root) = services.settings.config.workshop_directory.clone() {
        let asset = Asset::Workshop(root, WorkshopItem::mission(pack, mission));
        return send(web, peer, head, asset, services);
    }
    let body = MissionInfo::empty(pack, mission).to_json();
    web.respond(peer.id, &Response { headers: &[ANY_ORIGIN], ..Response::json(Status::OK, &body) });
}

pub fn send(web: &mut Web, peer: Peer, head: &Head, asset: Asset, services: &mut Services) {
    let source = Source::Asset(asset, Negotiation::of(head));
    let delivery = Delivery::Response { range: None, is_paused: false };
    services.downloads.start(web, peer, source, delivery);
}

fn decode(name: &str) -> String {
    percent_decode_str(name).decode_utf8_lossy().into_owned()
}
