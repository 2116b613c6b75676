//! Where accounts are kept: in memory, for the life of the process.

use std::collections::{HashMap, HashSet};

use crate::domain::{
    Account, Field, Identity, Request, Response, StoreError, UserId, UserKey, fold_case,
};

#[derive(Debug, Default)]
pub struct Store {
    by_name: HashMap<String, Account>,
    emails: HashSet<String>,
}

impl Store {
    pub fn answer(&mut self, request: Request) -> Result<Response, StoreError> {
        Ok(match request {
            Request::FindConflicts { name, email } => {
                Response::Conflicts(self.conflicts(&name, email.as_deref()))
            }
            Request::FindAccount(UserKey::Name(name)) => {
                Response::Account(self.by_name.get(&fold_case(&name)).cloned())
            }
            Request::CreateAccount { uuid, name, email, password_hash } => {
                let conflicts = self.conflicts(&name, email.as_deref());
                if !conflicts.is_empty() {
                    return Ok(Response::Created(Err(conflicts)));
                }
                let id = UserId(self.by_name.len() as u32 + 1);
                if id > UserId::MAX {
                    return Err(StoreError);
                }
                let person = std::sync::Arc::new(Identity { id, uuid, name });
                let account =
                    Account { person: person.clone(), password_hash: Some(password_hash) };
                self.emails.extend(email.as_deref().map(fold_case));
                self.by_name.insert(fold_case(&person.name), account);
                Response::Created(Ok(person))
            }
        })
    }

    fn conflicts(&self, name: &str, email: Option<&str>) -> Vec<Field> {
        let name = self.by_name.contains_key(&fold_case(name)).then_some(Field::Name);
        let email = email.filter(|email| self.emails.contains(&fold_case(email)));
        name.into_iter().chain(email.map(|_| Field::Email)).collect()
    }
}
