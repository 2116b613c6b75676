use serde_json::json;

use super::client::{Backend, Virtual};

#[test]
fn loadouts_are_made_changed_and_equipped_by_their_owner_and_outlast_the_session() {
    let (mut game, [own, other]) = Virtual::with_players("");
    let made = game.call(&own, "item/createItemLoadout", "name=Main&type=1&itemOrLocIDs=[1,2]");
    assert_eq!(made, json!([0, [1, own.id, "Main", 1, "[]"]]));
    let changed = json!([1, own.id, "Other", 2, "[]"]);
    assert_eq!(
        game.call(&own, "item/updateItemLoadout", "id=1&name=Other&type=2"),
        json!([0, changed])
    );

    let own = game.log_in(1, "");
    assert_eq!(game.call(&own, "item/equipItemLoadout", "id=1"), json!([0, changed, []]));
    assert_eq!(game.call(&own, "item/getItemLoadouts", ""), json!([0, [changed]]));
    assert_eq!(game.call(&other, "item/getItemLoadouts", ""), json!([0, []]));
    for (player, form) in [(&other, "id=1"), (&own, "id=2"), (&own, "id=0"), (&own, "")] {
        assert_eq!(game.call(player, "item/equipItemLoadout", form), json!([2, [], []]));
        assert_eq!(game.call(player, "item/updateItemLoadout", form), json!([2, []]));
    }
}

#[test]
fn loadouts_are_few_and_small_and_hold_nothing_unknown() {
    let (mut game, [own]) = Virtual::with_players("");
    let name = format!("name={}", "n".repeat(128));
    for form in ["itemOrLocIDs=[777]", &format!("{name}n")] {
        game.is_refused(&own, "item/createItemLoadout", form);
    }
    (0..50).for_each(|_| _ = game.succeeds(&own, "item/createItemLoadout", &name));
    game.is_refused(&own, "item/createItemLoadout", "name=one+more");
}
