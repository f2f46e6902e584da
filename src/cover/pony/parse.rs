//! Declarations and types. It accepts more than ponyc does, which has the last word.

use super::SyntaxError;
use super::lex::{self, END, NAME, NUMBER, TEXT, Token};
use super::syntax::{Block, Kind, Members, Method, Module, Signature, Use, Variable};

/// Keeps this parser and the walks over its tree within a thread's stack.
const MAX_NESTING: usize = 100;

pub(super) const CAPABILITIES: &[&str] = &["iso", "trn", "ref", "val", "box", "tag"];
const CAPABILITY_SETS: &[&str] = &["#read", "#send", "#share", "#alias", "#any"];
const TYPE_KEYWORDS: &[&str] =
    &["type", "interface", "trait", "primitive", "struct", "class", "actor"];

pub(super) type Parsed<T> = Result<T, SyntaxError>;

pub fn parse(source: &[u8]) -> Parsed<Module> {
    Parser { source, tokens: lex::tokens(source)?, position: 0, nesting: 0, signatures: Vec::new() }
        .module()
}

pub(super) struct Parser<'a> {
    source: &'a [u8],
    tokens: Vec<Token>,
    position: usize,
    nesting: usize,
    signatures: Vec<Signature>,
}

impl Parser<'_> {
    pub(super) fn peek(&self) -> &Token {
        &self.tokens[self.position]
    }

    pub(super) fn previous(&self) -> &Token {
        &self.tokens[self.position - 1]
    }

    pub(super) fn at(&self, kind: &str) -> bool {
        self.peek().kind == kind
    }

    pub(super) fn advance(&mut self) {
        self.position += 1;
    }

    pub(super) fn eat(&mut self, kind: &str) -> bool {
        self.eat_any(&[kind])
    }

    pub(super) fn eat_any(&mut self, kinds: &[&str]) -> bool {
        let found = kinds.contains(&self.peek().kind);
        self.position += usize::from(found);
        found
    }

    pub(super) fn expect(&mut self, kind: &str) -> Parsed<()> {
        if self.eat(kind) { Ok(()) } else { Err(self.expected(&describe(kind))) }
    }

    pub(super) fn expected(&self, what: &str) -> SyntaxError {
        SyntaxError {
            line: self.peek().line,
            problem: format!("expected {what}, found {}", describe(self.peek().kind)),
        }
    }

    pub(super) fn name(&mut self) -> Parsed<String> {
        self.expect(NAME)?;
        Ok(String::from_utf8_lossy(&self.source[self.previous().span.clone()]).into_owned())
    }

    pub(super) fn text(&mut self) -> Parsed<String> {
        self.expect(TEXT)?;
        Ok(lex::unquote(&self.source[self.previous().span.clone()]))
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            return Err(SyntaxError {
                line: self.peek().line,
                problem: format!("nested more than {MAX_NESTING} deep"),
            });
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    /// Items parted by commas, up to and including `close`.
    pub(super) fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.at(close) && (items.is_empty() || self.eat(",")) {
            items.push(item(self)?);
        }
        self.expect(close)?;
        Ok(items)
    }

    pub(super) fn annotations(&mut self) -> Parsed<()> {
        if self.eat("\\") {
            self.list("\\", Self::name)?;
        }
        Ok(())
    }

    fn module(mut self) -> Parsed<Module> {
        self.eat(TEXT);
        let header = (!self.at(END)).then(|| self.peek().span.start);
        let mut uses = Vec::new();
        while self.eat("use") {
            uses.extend(self.directive()?);
        }
        Ok(Module { header, uses, types: self.types(), signatures: self.signatures })
    }

    fn types(&mut self) -> Parsed<Vec<(String, Members)>> {
        let mut types = Vec::new();
        while !self.at(END) {
            if !self.eat_any(TYPE_KEYWORDS) {
                return Err(self.expected("a type or a method"));
            }
            self.annotations()?;
            self.eat("@");
            self.eat_any(CAPABILITIES);
            let name = self.name()?;
            self.type_parameters()?;
            types.push((name, self.members()?));
        }
        Ok(types)
    }

    fn directive(&mut self) -> Parsed<Option<Use>> {
        if self.eat(NAME) {
            self.expect("=")?;
        }
        let literal = self.peek().span.clone();
        let uri = if self.eat("@") {
            self.foreign_name()?;
            self.parameters()?;
            self.eat("?");
            None
        } else {
            Some(self.text()?)
        };
        let guard = self.eat("if").then(|| self.infix()).transpose()?;
        Ok(uri.map(|uri| {
            let (scheme, locator) = uri.split_once(':').unwrap_or(("package", &uri));
            Use { scheme: scheme.into(), locator: locator.into(), literal, guard }
        }))
    }

    pub(super) fn foreign_name(&mut self) -> Parsed<()> {
        if !self.eat(TEXT) {
            self.expect(NAME)?;
        }
        self.type_arguments()
    }

    pub(super) fn members(&mut self) -> Parsed<Members> {
        if self.eat("is") {
            self.type_is_bool()?;
        }
        self.eat(TEXT);
        let mut members = Members::default();
        while self.eat_any(&["var", "let", "embed"]) {
            let field = self.variable()?;
            self.eat(TEXT);
            self.signatures
                .push(Signature::Field { name: field.name.clone(), is_bool: field.is_bool });
            members.fields.push(field);
        }
        while self.eat_any(&["fun", "be", "new"]) {
            members.methods.push(self.method()?);
        }
        Ok(members)
    }

    /// What follows the `fun`, `be` or `new` of a method, or the `{` of a lambda.
    pub(super) fn method(&mut self) -> Parsed<Method> {
        let line = self.previous().line;
        let name = self.method_name()?;
        let mut parameters = self.parameters()?;
        if self.at("(") {
            parameters.extend(self.parameters()?);
        }
        let returns_bool =
            self.result(&name, parameters.iter().any(|parameter| parameter.is_bool))?;
        self.eat(TEXT);
        let mut body = if self.eat("=>") { self.block()? } else { Block::new() };
        if body.len() > 1 && matches!(body[0].kind, Kind::Text(_)) {
            body.remove(0);
        }
        Ok(Method { name, line, parameters, returns_bool, body })
    }

    fn method_name(&mut self) -> Parsed<String> {
        self.annotations()?;
        let _ = self.eat("@") || self.eat_any(CAPABILITIES);
        let name = if self.at(NAME) { self.name()? } else { "apply".into() };
        self.type_parameters()?;
        Ok(name)
    }

    fn result(&mut self, name: &str, takes_bool: bool) -> Parsed<bool> {
        let returns_bool = self.eat(":") && self.type_is_bool()?;
        self.eat("?");
        self.signatures.push(Signature::Method { name: name.into(), takes_bool, returns_bool });
        Ok(returns_bool)
    }

    fn parameters(&mut self) -> Parsed<Vec<Variable>> {
        self.expect("(")?;
        let parameter = |parser: &mut Self| {
            (!parser.eat_any(&["...", "this"])).then(|| parser.variable()).transpose()
        };
        Ok(self.list(")", parameter)?.into_iter().flatten().collect())
    }

    fn variable(&mut self) -> Parsed<Variable> {
        let name = self.name()?;
        let is_bool = self.eat(":") && self.type_is_bool()?;
        Ok(Variable { name, is_bool, value: self.eat("=").then(|| self.infix()).transpose()? })
    }

    fn type_parameters(&mut self) -> Parsed<()> {
        if self.eat("[") {
            self.list("]", |parser| {
                parser.name()?;
                if parser.eat(":") {
                    parser.type_is_bool()?;
                }
                if parser.eat("=") { parser.type_argument() } else { Ok(()) }
            })?;
        }
        Ok(())
    }

    pub(super) fn type_arguments(&mut self) -> Parsed<()> {
        if !self.peek().starts_line && self.eat("[") {
            self.list("]", Self::type_argument)?;
        }
        Ok(())
    }

    fn type_argument(&mut self) -> Parsed<()> {
        if !self.eat_any(&[NUMBER, TEXT, "true", "false"]) {
            self.type_is_bool()?;
        }
        Ok(())
    }

    /// Passes over a type, and tells whether it is plainly `Bool`.
    pub(super) fn type_is_bool(&mut self) -> Parsed<bool> {
        self.nested(|parser| {
            let is_bool = parser.type_without_viewpoint()?;
            if parser.eat("->") { parser.type_is_bool() } else { Ok(is_bool) }
        })
    }

    fn type_without_viewpoint(&mut self) -> Parsed<bool> {
        if self.eat("this") || self.eat_any(CAPABILITIES) {
            return Ok(false);
        }
        if self.eat("(") {
            self.type_is_bool()?;
            while self.eat_any(&["|", "&", ","]) {
                self.type_is_bool()?;
            }
            return self.expect(")").map(|()| false);
        }
        let mut is_bool = false;
        if self.eat_any(&["{", "@{"]) {
            let name = self.method_name()?;
            self.expect("(")?;
            let takes_bool = self.list(")", Self::type_is_bool)?.contains(&true);
            self.result(&name, takes_bool)?;
            self.expect("}")?;
        } else {
            is_bool = self.name()? == "Bool";
            if self.eat(".") {
                self.name()?;
            }
            self.type_arguments()?;
        }
        let _ = self.eat_any(CAPABILITIES) || self.eat_any(CAPABILITY_SETS);
        self.eat_any(&["^", "!"]);
        Ok(is_bool)
    }
}

fn describe(kind: &str) -> String {
    if kind.contains(' ') { kind.into() } else { format!("`{kind}`") }
}
