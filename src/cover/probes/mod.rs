//! Decides where a Pony file gets probes, and what each one's count means.
//!
//! Probes go into the source because ponyc's output cannot be traced back to it: branches and
//! arms that hold only a literal carry no debug location, and uncalled methods are absent.

mod control;

use std::ops::Range;

use super::booleans::{Declarations, Scope};
use super::conditions::Conditions;
use super::pony::syntax::{Block, Expression, Kind, Members, Method, Suffix, Variable};
use super::report::{Branch, Counts, Function};

/// The index of a counter.
pub type Probe = usize;

/// The primitive in `probe.pony`.
const PRIMITIVE: &str = "PonypackProbe";

/// Text that replaces a range of the source. An empty range inserts.
pub type Edit = (Range<usize>, String);

#[derive(Debug, Clone, Copy)]
pub enum Formula {
    Count(Probe),
    Sum(Probe, Probe),
    Difference(Probe, Probe),
}

impl Formula {
    pub fn value(self, counters: &[u64]) -> u64 {
        match self {
            Self::Count(probe) => counters[probe],
            Self::Sum(first, second) => counters[first] + counters[second],
            Self::Difference(whole, part) => counters[whole].saturating_sub(counters[part]),
        }
    }
}

/// Numbers the probes of a whole program.
pub struct Placer<'a> {
    declarations: &'a Declarations<'a>,
    conditions: &'a Conditions,
    probes: usize,
    edits: Vec<Edit>,
    formulas: Counts<Formula>,
    scope: Scope<'a>,
    /// The names of the enclosing type, method and literals.
    owners: Vec<String>,
    method_returns_bool: bool,
}

impl<'a> Placer<'a> {
    pub fn new(declarations: &'a Declarations<'a>, conditions: &'a Conditions) -> Self {
        let (edits, formulas, scope, owners) = Default::default();
        Self {
            declarations,
            conditions,
            probes: 0,
            edits,
            formulas,
            scope,
            owners,
            method_returns_bool: false,
        }
    }

    pub fn probes(&self) -> usize {
        self.probes
    }

    /// Edits at the same place come in the order in which they must be written.
    pub fn place(&mut self, types: &'a [(String, Members)]) -> (Vec<Edit>, Counts<Formula>) {
        for (name, members) in types {
            self.members(name.clone(), members);
        }
        (std::mem::take(&mut self.edits), std::mem::take(&mut self.formulas))
    }

    fn allot(&mut self) -> Probe {
        self.probes += 1;
        self.probes - 1
    }

    fn insert(&mut self, at: usize, text: String) {
        self.edits.push((at..at, text));
    }

    fn branch(
        &mut self,
        line: u32,
        outcomes: impl IntoIterator<Item = (&'static str, Option<Formula>)>,
    ) {
        let outcomes =
            outcomes.into_iter().filter_map(|(label, formula)| Some((label, formula?))).collect();
        self.formulas.branches.push(Branch { line, outcomes });
    }

    fn scoped<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let (variables, owners) = (self.scope.len(), self.owners.len());
        let result = walk(self);
        self.scope.truncate(variables);
        self.owners.truncate(owners);
        result
    }

    fn members(&mut self, name: String, members: &'a Members) {
        self.scoped(|placer| {
            placer.owners.push(name);
            placer.variables(&members.fields);
            for method in &members.methods {
                if let Some(entry) = placer.method(method.name.clone(), method) {
                    placer.formulas.lines.push((method.line, entry));
                }
            }
        });
    }

    fn variables(&mut self, variables: &'a [Variable]) {
        for variable in variables {
            self.all(&variable.value, variable.is_bool);
        }
        self.scope
            .extend(variables.iter().map(|variable| (variable.name.as_str(), variable.is_bool)));
    }

    fn method(&mut self, name: String, method: &'a Method) -> Option<Formula> {
        let outer = std::mem::replace(&mut self.method_returns_bool, method.returns_bool);
        let entry = self.scoped(|placer| {
            placer.owners.push(name);
            placer.variables(&method.parameters);
            let calls = placer.arm(&method.body, method.returns_bool)?;
            placer.formulas.functions.push(Function {
                name: placer.owners.join("."),
                is_literal: placer.owners.iter().any(|owner| owner.contains('@')),
                line: method.line,
                calls,
            });
            Some(calls)
        });
        self.method_returns_bool = outer;
        entry
    }

    /// Puts a probe before each statement, and gives the first.
    fn statements(&mut self, block: &'a Block, bool_wanted: bool) -> Option<Probe> {
        if block.is_empty()
            || block.iter().any(|statement| matches!(statement.kind, Kind::Directive))
        {
            return None;
        }
        let first = self.probes;
        for (index, statement) in block.iter().enumerate() {
            self.count(statement);
            self.expression(statement, bool_wanted && index + 1 == block.len());
        }
        Some(first)
    }

    fn count(&mut self, statement: &Expression) {
        self.count_at(statement.span.start, statement.line);
    }

    fn count_at(&mut self, at: usize, line: u32) {
        let probe = self.allot();
        self.insert(at, format!("{PRIMITIVE}.hit({probe}); "));
        self.formulas.lines.push((line, Formula::Count(probe)));
    }

    fn arm(&mut self, block: &'a Block, bool_wanted: bool) -> Option<Formula> {
        self.scoped(|placer| placer.statements(block, bool_wanted).map(Formula::Count))
    }

    fn all(&mut self, expressions: impl IntoIterator<Item = &'a Expression>, bool_wanted: bool) {
        let mut expressions = expressions.into_iter().peekable();
        while let Some(expression) = expressions.next() {
            self.expression(expression, bool_wanted && expressions.peek().is_none());
        }
    }

    fn expression(&mut self, expression: &'a Expression, bool_wanted: bool) {
        let line = expression.line;
        match &expression.kind {
            Kind::Truth | Kind::Text(_) | Kind::Name(_) | Kind::Directive => {}
            Kind::Local { name, is_bool } => self.scope.push((name, *is_bool == Some(true))),
            Kind::Assign(sides) => self.assignment(&sides[0], &sides[1]),
            Kind::Infix { .. } if self.has_branches(expression, bool_wanted) => {
                self.test(expression, None)
            }
            Kind::Infix { operands: inner, .. } | Kind::Other(inner) => self.all(inner, false),
            Kind::Not(operand) => self.expression(operand, bool_wanted),
            Kind::Group(block) => self.all(block, bool_wanted),
            Kind::Return(value) => self.all(value, self.method_returns_bool),
            Kind::Postfix(receiver, suffixes) => {
                self.expression(receiver, false);
                for suffix in suffixes {
                    if let Suffix::Call(arguments) = suffix {
                        self.all(arguments, false);
                    }
                }
            }
            Kind::Object(members) => self.members(self.unique(format!("object@{line}")), members),
            Kind::Lambda(method) => {
                self.method(self.unique(format!("lambda@{line}")), method);
            }
            _ => self.scoped(|placer| placer.control(expression, bool_wanted)),
        }
    }

    /// lcov knows functions by name, and one line may hold several literals.
    fn unique(&self, mut name: String) -> String {
        let is_taken = |name: &str| {
            self.formulas
                .functions
                .iter()
                .any(|function| function.name.split('.').any(|part| part == name))
        };
        while is_taken(&name) {
            name.push('\'');
        }
        name
    }

    fn assignment(&mut self, target: &'a Expression, value: &'a Expression) {
        if let Kind::Local { name, is_bool } = &target.kind {
            let is_bool = is_bool.unwrap_or_else(|| self.declarations.is_bool(value, &self.scope));
            self.expression(value, is_bool);
            self.scope.push((name, is_bool));
        } else {
            self.expression(target, false);
            self.expression(value, self.declarations.is_bool(target, &self.scope));
        }
    }
}

pub fn apply(source: &[u8], mut edits: Vec<Edit>) -> Vec<u8> {
    let joins_a_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_'".contains(byte);
    edits.sort_by_key(|(range, _)| range.start);
    let (mut edited, mut copied) = (Vec::with_capacity(source.len() * 2), 0);
    for (range, text) in edits {
        edited.extend_from_slice(&source[copied..range.start]);
        // In `if(a)` and `then"a"`, a probe would become part of the keyword.
        if text.starts_with(PRIMITIVE) && edited.last().is_some_and(joins_a_name) {
            edited.push(b' ');
        }
        edited.extend_from_slice(text.as_bytes());
        copied = range.end;
    }
    edited.extend_from_slice(&source[copied..]);
    edited
}
