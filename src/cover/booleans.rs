//! Tells `and` and `or` on `Bool`, which branch, from those on numbers and sets, which do not.
//!
//! It errs one way only: what it calls `Bool` is. A member's type is known if every declaration
//! of that name in the program agrees.

use std::collections::HashMap;

use super::pony::syntax::{Expression, Kind, Signature, Suffix};

const COMPARISONS: [(&str, &str); 6] =
    [("==", "eq"), ("!=", "ne"), ("<", "lt"), ("<=", "le"), (">", "gt"), (">=", "ge")];

#[derive(Default)]
pub struct Declarations<'a> {
    field_is_bool: HashMap<&'a str, bool>,
    method_returns_bool: HashMap<&'a str, bool>,
    /// Some other type mixes itself with `Bool` in these operators.
    logic_is_overloaded: bool,
}

/// The variables in sight, innermost last, and whether each is a `Bool`.
pub type Scope<'a> = Vec<(&'a str, bool)>;

impl<'a> Declarations<'a> {
    pub fn add(&mut self, signature: &'a Signature, is_builtin: bool) {
        match signature {
            Signature::Field { name, is_bool } => {
                *self.field_is_bool.entry(name).or_insert(true) &= is_bool
            }
            Signature::Method { name, takes_bool, returns_bool } => {
                *self.method_returns_bool.entry(name).or_insert(true) &= returns_bool;
                let is_logic = matches!(name.as_str(), "op_and" | "op_or" | "op_not");
                self.logic_is_overloaded |=
                    is_logic && !is_builtin && (*takes_bool || *returns_bool);
            }
        }
    }

    /// Whether a chain of `and` or `or` stops early. `bool_wanted` says that its value must be a `Bool`.
    pub fn short_circuits(
        &self,
        operands: &[Expression],
        bool_wanted: bool,
        scope: &Scope<'_>,
    ) -> bool {
        let is_bool = |operand| self.is_bool(operand, scope);
        if self.logic_is_overloaded {
            is_bool(&operands[0])
        } else {
            bool_wanted || operands.iter().any(is_bool)
        }
    }

    pub fn is_bool(&self, expression: &Expression, scope: &Scope<'_>) -> bool {
        let variable = |name: &str| {
            scope.iter().rfind(|(declared, _)| *declared == name).map(|(_, is_bool)| *is_bool)
        };
        match &expression.kind {
            Kind::Truth | Kind::Infix { operator: "is" | "isnt", .. } => true,
            Kind::Name(name) => variable(name) == Some(true),
            Kind::Not(operand) => self.is_bool(operand, scope),
            Kind::Group(block) => matches!(&block[..], [only] if self.is_bool(only, scope)),
            Kind::Infix { operator: "and" | "or", operands } => {
                self.short_circuits(operands, false, scope)
            }
            Kind::Infix { operator, .. } => COMPARISONS
                .iter()
                .any(|(symbol, method)| symbol == operator && self.returns_bool(method)),
            Kind::Postfix(receiver, suffixes) => match (&receiver.kind, &suffixes[..]) {
                (_, [.., Suffix::Dot(field)]) => {
                    self.field_is_bool.get(field.as_str()) == Some(&true)
                }
                (_, [.., Suffix::Dot(method), Suffix::Call(_)]) => self.returns_bool(method),
                (Kind::Name(method), [Suffix::Call(_)]) => {
                    variable(method).is_none() && self.returns_bool(method)
                }
                _ => false,
            },
            _ => false,
        }
    }

    fn returns_bool(&self, method: &str) -> bool {
        // `x.name()` may also apply a field of that name.
        self.method_returns_bool.get(method) == Some(&true)
            && self.field_is_bool.get(method) != Some(&false)
    }
}
