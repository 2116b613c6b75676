//! Validates an account's name, email and password.

use super::name_problem;
use crate::refusal::{Field, Problem, Refusal};

const EMAIL_CHARACTERS_MAX: usize = 254;

/// Checks the fields that are given. `known` has the problems that the caller has found, of which
/// a field's first is told unless its form is wrong.
pub fn check_details(
    name: Option<&str>,
    email: Option<&str>,
    known: &[(Field, Option<Problem>)],
) -> Result<(), Refusal> {
    let of_form = [
        (Field::Name, name.and_then(name_problem)),
        (Field::Email, email.and_then(email_problem)),
        (Field::Password, None),
    ];
    let problems = Vec::from_iter(of_form.into_iter().filter_map(|(field, problem)| {
        let mut known = known.iter().filter(|own| own.0 == field);
        Some((field, problem.or_else(|| known.find_map(|own| own.1))?))
    }));
    if problems.is_empty() { Ok(()) } else { Err(Refusal::Invalid(problems)) }
}

fn email_problem(email: &str) -> Option<Problem> {
    let sides = email.split_once('@');
    let is_address = sides.is_some_and(|(user, host)| !user.is_empty() && !host.is_empty())
        && !email.contains(char::is_whitespace);
    Problem::of_text(email, EMAIL_CHARACTERS_MAX).or((!is_address).then_some(Problem::Malformed))
}
