//! Control structures and conditions, which is where branches come from.

use super::{Formula, PRIMITIVE, Placer, Probe};
use crate::cover::pony::syntax::{Block, Case, Expression, Kind};

impl<'a> Placer<'a> {
    pub(super) fn control(&mut self, expression: &'a Expression, bool_wanted: bool) {
        let line = expression.line;
        match &expression.kind {
            Kind::If { arms, otherwise } => self.conditional(arms, otherwise, bool_wanted),
            Kind::Ifdef { arms, otherwise } => {
                let compiled =
                    arms.iter().find(|(condition, _)| self.conditions.holds(&condition[0]));
                self.arm(compiled.map_or(otherwise, |(_, body)| body), bool_wanted);
            }
            Kind::Iftype { arms, otherwise } => {
                let mut outcomes: Vec<_> =
                    arms.iter().map(|(_, body)| ("then", self.arm(body, bool_wanted))).collect();
                outcomes.push(("else", self.arm(otherwise, bool_wanted)));
                self.branch(line, outcomes);
            }
            Kind::Match { subject, cases, otherwise } => {
                self.head(line, subject);
                self.cases(line, cases, otherwise, bool_wanted);
            }
            Kind::While { condition, body, otherwise } => {
                self.counted_condition(condition);
                self.arm(body, false);
                self.arm(otherwise, false);
            }
            Kind::Repeat { body, condition, otherwise } => {
                self.statements(body, false);
                self.counted_condition(condition);
                self.arm(otherwise, false);
            }
            Kind::For { names, iterator, body, otherwise } => {
                self.head(line, iterator);
                let otherwise = self.arm(otherwise, false);
                self.scope.extend(names.iter().map(|name| (name.as_str(), false)));
                let body = self.arm(body, false);
                self.branch(line, [("item", body), ("else", otherwise)]);
            }
            Kind::With { names, values, body } => {
                self.all(values, false);
                self.scope.extend(names.iter().map(|name| (name.as_str(), false)));
                self.arm(body, bool_wanted);
            }
            Kind::Try { body, body_end, otherwise, finally } => {
                let tried = self.scoped(|placer| placer.statements(body, bool_wanted));
                let written = self.scoped(|placer| placer.statements(otherwise, bool_wanted));
                // With only `then`, the body need not be partial, and ponyc would refuse an `else`.
                let is_bare = otherwise.is_empty() && finally.is_empty();
                let raised = written.or_else(|| is_bare.then(|| self.add_else(*body_end)));
                if let Some((tried, raised)) = tried.zip(raised) {
                    self.branch(
                        line,
                        [
                            ("no error", Some(Formula::Difference(tried, raised))),
                            ("error", Some(Formula::Count(raised))),
                        ],
                    );
                }
                self.arm(finally, false);
            }
            Kind::Recover(body) => {
                self.arm(body, bool_wanted);
            }
            _ => unreachable!("`expression` handles every other kind"),
        }
    }

    /// What a `match` or a `for` starts with. Their branches do not add up to how often they ran,
    /// so one that starts a line in the middle of a statement needs a probe of its own.
    fn head(&mut self, line: u32, block: &'a Block) {
        if self.formulas.lines.last().is_none_or(|(counted, _)| *counted != line) {
            self.count_at(block[0].span.start, line);
        }
        self.all(block, false);
    }

    fn add_else(&mut self, at: usize) -> Probe {
        let probe = self.allot();
        self.insert(at, format!(" else {PRIMITIVE}.hit({probe}); None "));
        probe
    }

    fn conditional(&mut self, arms: &'a [(Block, Block)], otherwise: &'a Block, bool_wanted: bool) {
        for (index, (condition, body)) in arms.iter().enumerate() {
            let known = if let [only] = &condition[..] {
                self.conditions.platform_test(only)
            } else {
                None
            };
            if known == Some(false) {
                continue;
            }
            if index == 0 {
                self.condition(condition, None)
            } else {
                self.counted_condition(condition)
            }
            self.arm(body, bool_wanted);
            if known == Some(true) {
                return;
            }
        }
        self.arm(otherwise, bool_wanted);
    }

    fn cases(&mut self, line: u32, cases: &'a [Case], otherwise: &'a Block, bool_wanted: bool) {
        let mut outcomes = Vec::new();
        for case in cases {
            let taken = self.scoped(|placer| {
                placer.all(&case.pattern, false);
                // The line of a case tells how often it was taken, not how often it was tried.
                placer.condition(&case.guard, Some(case.line));
                placer.arm(&case.body, bool_wanted)
            });
            self.formulas.lines.extend(taken.map(|taken| (case.line, taken)));
            outcomes.push(("case", taken));
        }
        outcomes.push(("else", self.arm(otherwise, bool_wanted)));
        self.branch(line, outcomes);
    }

    /// A condition that runs a different number of times than the statement that holds it.
    fn counted_condition(&mut self, condition: &'a Block) {
        self.count(&condition[0]);
        self.condition(condition, None);
    }

    fn condition(&mut self, condition: &'a Block, uncounted_line: Option<u32>) {
        if let Some((last, before)) = condition.split_last() {
            self.all(before, false);
            self.test(last, uncounted_line);
        }
    }

    pub(super) fn has_branches(&self, expression: &Expression, bool_wanted: bool) -> bool {
        match &expression.kind {
            Kind::Infix { operator: "and" | "or", operands } => {
                self.declarations.short_circuits(operands, bool_wanted, &self.scope)
            }
            Kind::Not(operand) => self.has_branches(operand, bool_wanted),
            Kind::Group(block) => {
                matches!(&block[..], [only] if self.has_branches(only, bool_wanted))
            }
            _ => false,
        }
    }

    /// Counts how often each operand of a `Bool` expression is true, and how often false.
    pub(super) fn test(&mut self, expression: &'a Expression, uncounted_line: Option<u32>) {
        match &expression.kind {
            Kind::Infix { operands: inner, .. } | Kind::Group(inner)
                if self.has_branches(expression, true) =>
            {
                inner.iter().for_each(|operand| self.test(operand, uncounted_line));
            }
            Kind::Not(operand) if self.has_branches(operand, true) => {
                self.test(operand, uncounted_line)
            }
            // ponyc leaves out what a constant excludes, and that code may not even link.
            Kind::Truth => {}
            _ if self.conditions.platform_test(expression).is_some() => {}
            _ => {
                let (when_true, when_false) = (self.allot(), self.allot());
                self.insert(expression.span.start, format!("{PRIMITIVE}.test({when_true}, "));
                self.expression(expression, true);
                self.insert(expression.span.end, ")".into());
                self.branch(
                    expression.line,
                    [
                        ("true", Some(Formula::Count(when_true))),
                        ("false", Some(Formula::Count(when_false))),
                    ],
                );
                if Some(expression.line) != uncounted_line {
                    self.formulas
                        .lines
                        .push((expression.line, Formula::Sum(when_true, when_false)));
                }
            }
        }
    }
}
