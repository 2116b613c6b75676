//! Validates an account's name, email and password.

use super::name_problem;
use crate::refusal::{Field, Problem, Refusal};

const EMAIL_CHARACTERS_MAX: usize = 254;

pub fn check_details(
    name: &str,
    email: Option<&str>,
    password: Option<Problem>,
    taken: &[Field],
) -> Result<(), Refusal> {
    check_fields(Some(name), email, password, taken)
}

/// Like `check_details`, but checks the name only if one is given.
pub fn check_fields(
    name: Option<&str>,
    email: Option<&str>,
    password: Option<Problem>,
    taken: &[Field],
) -> Result<(), Refusal> {
    let is_address = |email: &str| {
        let sides = email.split_once('@');
        sides.is_some_and(|(user, host)| !user.is_empty() && !host.is_empty())
            && !email.contains(char::is_whitespace)
    };
    let email_problem = |email| {
        Problem::of_text(email, EMAIL_CHARACTERS_MAX)
            .or((!is_address(email)).then_some(Problem::Malformed))
    };
    let check = |field, problem: Option<Problem>| {
        let problem = problem.or(taken.contains(&field).then_some(Problem::Taken));
        problem.map(|problem| (field, problem))
    };
    let problems = [
        name.and_then(|name| check(Field::Name, name_problem(name))),
        email.and_then(|email| check(Field::Email, email_problem(email))),
        password.map(|problem| (Field::Password, problem)),
    ];
    let problems = Vec::from_iter(problems.into_iter().flatten());
    if problems.is_empty() { Ok(()) } else { Err(Refusal::Invalid(problems)) }
}
