//! Adds to an answer the aliases of platform accounts, whose names are only numbers.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value};

use super::ApiCaller;
use muster_model::{OperatorCommand, Platform, Reply, UserId};

/// An order may have taken effect already, so a failure here only leaves the aliases out.
pub fn add(caller: &ApiCaller, mut answer: Value) -> Value {
    let mut users = BTreeSet::new();
    each_platform_account(&mut answer, &mut |user, _| _ = users.insert(user));
    if !users.is_empty()
        && let Ok(Reply::Profiles(found)) =
            caller.ask(OperatorCommand::FindProfiles(Vec::from_iter(users)))
    {
        let aliases = HashMap::<_, _>::from_iter(found.iter().map(|own| (own.user, &*own.alias)));
        each_platform_account(&mut answer, &mut |user, fields| {
            fields.insert("alias".to_owned(), aliases.get(&user).copied().into());
        });
    }
    answer
}

fn each_platform_account(
    value: &mut Value,
    visit: &mut impl FnMut(UserId, &mut Map<String, Value>),
) {
    let is_named_so = value["name"].as_str().is_some_and(Platform::is_account_name);
    let user = value["id"].as_u64().filter(|_| is_named_so).map(|id| UserId(id as u32));
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_platform_account(item, visit)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| each_platform_account(field, visit));
            user.into_iter().for_each(|user| visit(user, fields));
        }
        _ => {}
    }
}
