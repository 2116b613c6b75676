//! The routes for the viewer's own files, and those under `/api/workshop/`.

use percent_encoding::percent_decode_str;

use super::ANY_ORIGIN;
use crate::protocols::liveview::assets::{Asset, MissionInfo, WorkshopItem};
use crate::protocols::liveview::downloads::Delivery;
use crate::protocols::liveview::files::Source;
use crate::protocols::liveview::services::Services;
use crate::protocols::web::{Peer, Web};
use crate::wire::http::{Head, Negotiation, Response, Status};

pub fn send_page(
    web: &mut Web,
    peer: Peer,
    head: &Head,
    path: &[&str],
    services: &mut Services,
) -> Result<(), Status> {
    let root = services.settings.viewer_directory.clone().ok_or(Status::NOT_FOUND)?;
    send(web, peer, head, Asset::Page(root, path.iter().copied().map(decode).collect()), services);
    Ok(())
}

/// `path` is what follows `/api/workshop/`.
pub fn send_image(
    web: &mut Web,
    peer: Peer,
    head: &Head,
    path: &[&str],
    services: &mut Services,
) -> Result<(), Status> {
    let root = services.settings.workshop_directory.clone().ok_or(Status::NOT_FOUND)?;
    let item = match *path {
        ["map" | "mapBuiltin", pack, map, layer] if let Ok(layer) = layer.parse() => {
            WorkshopItem::map_layer(&decode(pack), &decode(map), layer)
        }
        ["preview", pack, mission] => WorkshopItem::preview(&decode(pack), &decode(mission)),
        _ => return Err(Status::NOT_FOUND),
    };
    send(web, peer, head, Asset::Workshop(root, item), services);
    Ok(())
}

/// Without a directory it is an empty one, since a viewer that gets no answer draws no ground.
pub fn send_mission(
    web: &mut Web,
    peer: Peer,
    head: &Head,
    (pack, mission): (&str, &str),
    services: &mut Services,
) {
    if let Some(root) = services.settings.workshop_directory.clone() {
        let asset = Asset::Workshop(root, WorkshopItem::mission(pack, mission));
        return send(web, peer, head, asset, services);
    }
    let body = MissionInfo::empty(pack, mission).to_json();
    web.respond(peer.id, &Response { headers: &[ANY_ORIGIN], ..Response::json(Status::OK, &body) });
}

fn send(web: &mut Web, peer: Peer, head: &Head, asset: Asset, services: &mut Services) {
    let source = Source::Asset(asset, Negotiation::of(head));
    services.downloads.start(web, peer, source, Delivery::Response { range: None, is_held: false });
}

fn decode(name: &str) -> String {
    percent_decode_str(name).decode_utf8_lossy().into_owned()
}
