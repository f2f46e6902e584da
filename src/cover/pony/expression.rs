//! Expressions.

use super::lex::{NAME, NUMBER, TEXT};
use super::parse::{CAPABILITIES, Parsed, Parser};
use super::syntax::{Block, Case, Expression, Kind, Suffix};

#[rustfmt::skip]
const OPERATORS: &[&str] = &[
    "and", "or", "xor", "is", "isnt", "as", "+", "-", "*", "/", "%", "%%", "+~", "-~", "*~", "/~",
    "%~", "%%~", "<<", ">>", "<<~", ">>~", "==", "!=", "<", "<=", ">=", ">", "==~", "!=~", "<~",
    "<=~", ">=~", ">~",
];

/// What an expression may start with.
#[rustfmt::skip]
const OPENERS: &[&str] = &[
    NAME, TEXT, NUMBER, "let", "var", "embed", "if", "ifdef", "iftype", "match", "while", "repeat",
    "for", "with", "try", "recover", "consume", "return", "break", "continue", "error",
    "compile_intrinsic", "compile_error", "not", "addressof", "digestof", "-", "-~", "this", "true",
    "false", "(", "[", "{", "@{", "@", "object", "__loc",
];

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Parsed<Block> {
        self.annotations()?;
        let mut block = vec![self.assignment()?];
        while self.eat(";") || self.at_expression() {
            block.push(self.assignment()?);
        }
        Ok(block)
    }

    fn at_expression(&self) -> bool {
        OPENERS.contains(&self.peek().kind)
    }

    fn optional_block(&mut self) -> Parsed<Block> {
        if self.at_expression() { self.block() } else { Ok(Block::new()) }
    }

    /// The block after `keyword`, which is empty only if the keyword is absent.
    fn clause(&mut self, keyword: &str) -> Parsed<Block> {
        if self.eat(keyword) { self.block() } else { Ok(Block::new()) }
    }

    fn block_before(&mut self, keyword: &str) -> Parsed<Block> {
        let block = self.block()?;
        self.expect(keyword).map(|()| block)
    }

    fn last_clause(&mut self, keyword: &str) -> Parsed<Block> {
        let block = self.clause(keyword)?;
        self.expect("end").map(|()| block)
    }

    /// Gives `kind` the source from a place that `here` gave to the last token taken.
    fn since(&self, (start, line): (usize, u32), kind: Kind) -> Expression {
        Expression { span: start..self.previous().span.end, line, kind }
    }

    fn here(&self) -> (usize, u32) {
        (self.peek().span.start, self.peek().line)
    }

    fn assignment(&mut self) -> Parsed<Expression> {
        let (start, left) = (self.here(), self.infix()?);
        if !self.eat("=") {
            return Ok(left);
        }
        let right = self.nested(Self::assignment)?;
        Ok(self.since(start, Kind::Assign(Box::new([left, right]))))
    }

    pub(super) fn infix(&mut self) -> Parsed<Expression> {
        let (start, first) = (self.here(), self.term()?);
        let Some(operator) = self.operator() else { return Ok(first) };
        let mut operands = vec![first];
        while let Some(next) = self.operator() {
            if next != operator {
                return Err(self.expected("parentheses, as operators have no precedence"));
            }
            self.advance();
            if operator == "as" {
                self.type_is_bool()?;
            } else {
                self.eat("?");
                operands.push(self.term()?);
            }
        }
        Ok(self.since(start, Kind::Infix { operator, operands }))
    }

    fn operator(&self) -> Option<&'static str> {
        let token = self.peek();
        let is_negation = token.starts_line && matches!(token.kind, "-" | "-~");
        (!is_negation && OPERATORS.contains(&token.kind)).then_some(token.kind)
    }

    fn term(&mut self) -> Parsed<Expression> {
        if !self.at_expression() {
            return Err(self.expected("an expression"));
        }
        self.nested(|parser| {
            let start = parser.here();
            let kind = parser.atom()?;
            let atom = parser.since(start, kind);
            let suffixes = parser.suffixes()?;
            Ok(if suffixes.is_empty() {
                atom
            } else {
                parser.since(start, Kind::Postfix(Box::new(atom), suffixes))
            })
        })
    }

    fn suffixes(&mut self) -> Parsed<Vec<Suffix>> {
        let mut suffixes = Vec::new();
        loop {
            self.type_arguments()?;
            suffixes.push(if self.eat(".") {
                Suffix::Dot(self.name()?)
            } else if self.eat_any(&["~", ".>"]) {
                self.name().map(|_| Suffix::Other)?
            } else if self.at("(") && !self.peek().starts_line {
                Suffix::Call(self.arguments()?)
            } else {
                return Ok(suffixes);
            });
        }
    }

    fn arguments(&mut self) -> Parsed<Vec<Expression>> {
        self.expect("(")?;
        let mut arguments = self.optional_block()?;
        // A named argument reads as an assignment.
        while self.eat_any(&[",", "where"]) {
            arguments.extend(self.block()?);
        }
        self.expect(")")?;
        self.eat("?");
        Ok(arguments)
    }

    fn atom(&mut self) -> Parsed<Kind> {
        let opener = self.peek().kind;
        let parse_rest: fn(&mut Self) -> Parsed<Kind> = match opener {
            NAME => return self.name().map(Kind::Name),
            TEXT => return self.text().map(Kind::Text),
            "true" | "false" => |_| Ok(Kind::Truth),
            "let" | "var" | "embed" => Self::local,
            "not" => |parser| Ok(Kind::Not(Box::new(parser.term()?))),
            "consume" | "addressof" | "digestof" | "-" | "-~" => |parser| {
                parser.eat_any(CAPABILITIES);
                Ok(Kind::Other(vec![parser.term()?]))
            },
            "return" => |parser| parser.optional_block().map(Kind::Return),
            "break" => |parser| parser.optional_block().map(Kind::Other),
            "compile_intrinsic" | "compile_error" => {
                |parser| parser.optional_block().map(|_| Kind::Directive)
            }
            "(" => Self::parentheses,
            "[" => Self::array,
            "@" => |parser| {
                parser.foreign_name()?;
                parser.arguments().map(Kind::Other)
            },
            "{" | "@{" => Self::lambda,
            "object" => Self::object,
            "if" => |parser| {
                parser.arms(Self::block).map(|(arms, otherwise)| Kind::If { arms, otherwise })
            },
            "ifdef" => |parser| {
                parser.arms(Self::block).map(|(arms, otherwise)| Kind::Ifdef { arms, otherwise })
            },
            "iftype" => |parser| {
                parser
                    .arms(Self::subtype_test)
                    .map(|(arms, otherwise)| Kind::Iftype { arms, otherwise })
            },
            "match" => Self::match_cases,
            "while" => |parser| {
                let (condition, body) = (parser.block_before("do")?, parser.block()?);
                Ok(Kind::While { condition, body, otherwise: parser.last_clause("else")? })
            },
            "repeat" => |parser| {
                let (body, condition) = (parser.block_before("until")?, parser.block()?);
                Ok(Kind::Repeat { body, condition, otherwise: parser.last_clause("else")? })
            },
            "for" => |parser| {
                let (names, iterator) = (parser.names_before("in")?, parser.block_before("do")?);
                Ok(Kind::For {
                    names,
                    iterator,
                    body: parser.block()?,
                    otherwise: parser.last_clause("else")?,
                })
            },
            "with" => Self::with,
            "try" => |parser| {
                let (body, body_end) = (parser.block()?, parser.peek().span.start);
                Ok(Kind::Try {
                    body,
                    body_end,
                    otherwise: parser.clause("else")?,
                    finally: parser.last_clause("then")?,
                })
            },
            "recover" => |parser| {
                parser.annotations()?;
                parser.eat_any(CAPABILITIES);
                parser.block_before("end").map(Kind::Recover)
            },
            _ => |_| Ok(Kind::Other(Vec::new())),
        };
        self.advance();
        parse_rest(self)
    }

    fn local(&mut self) -> Parsed<Kind> {
        Ok(Kind::Local {
            name: self.name()?,
            is_bool: self.eat(":").then(|| self.type_is_bool()).transpose()?,
        })
    }

    fn parentheses(&mut self) -> Parsed<Kind> {
        let mut elements = self.list(")", Self::block)?;
        Ok(if elements.len() == 1 {
            Kind::Group(elements.remove(0))
        } else {
            Kind::Other(elements.into_iter().flatten().collect())
        })
    }

    fn array(&mut self) -> Parsed<Kind> {
        if self.eat("as") {
            self.type_is_bool()?;
            self.expect(":")?;
        }
        let elements = self.optional_block()?;
        self.expect("]").map(|()| Kind::Other(elements))
    }

    fn lambda(&mut self) -> Parsed<Kind> {
        let method = self.method()?;
        self.expect("}")?;
        self.eat_any(CAPABILITIES);
        Ok(Kind::Lambda(Box::new(method)))
    }

    fn object(&mut self) -> Parsed<Kind> {
        self.annotations()?;
        self.eat_any(CAPABILITIES);
        let members = self.members()?;
        self.expect("end").map(|()| Kind::Object(members))
    }

    fn arms(
        &mut self,
        condition: fn(&mut Self) -> Parsed<Block>,
    ) -> Parsed<(Vec<(Block, Block)>, Block)> {
        let mut arms = Vec::new();
        while arms.is_empty() || self.eat("elseif") {
            let condition = condition(self)?;
            self.expect("then")?;
            arms.push((condition, self.block()?));
        }
        Ok((arms, self.last_clause("else")?))
    }

    fn subtype_test(&mut self) -> Parsed<Block> {
        self.annotations()?;
        self.type_is_bool()?;
        self.expect("<:")?;
        self.type_is_bool().map(|_| Block::new())
    }

    fn match_cases(&mut self) -> Parsed<Kind> {
        let (subject, mut cases) = (self.block()?, Vec::new());
        while self.eat("|") {
            let line = self.previous().line;
            self.annotations()?;
            let pattern =
                (self.at_expression() && !self.at("if")).then(|| self.term()).transpose()?;
            cases.push(Case { line, pattern, guard: self.clause("if")?, body: self.clause("=>")? });
        }
        Ok(Kind::Match { subject, cases, otherwise: self.last_clause("else")? })
    }

    fn with(&mut self) -> Parsed<Kind> {
        let elements =
            self.list("do", |parser| Ok((parser.names_before("=")?, parser.block()?)))?;
        let (names, values): (Vec<_>, Vec<_>) = elements.into_iter().unzip();
        Ok(Kind::With {
            names: names.concat(),
            values: values.into_iter().flatten().collect(),
            body: self.block_before("end")?,
        })
    }

    /// The names in `x` or `(x, (y, z))`.
    fn names_before(&mut self, keyword: &str) -> Parsed<Vec<String>> {
        self.annotations()?;
        let mut names = Vec::new();
        while !self.eat(keyword) {
            if !self.eat_any(&["(", ",", ")"]) {
                names.push(self.name()?);
            }
        }
        Ok(names)
    }
}
