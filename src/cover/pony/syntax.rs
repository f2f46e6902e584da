//! The syntax tree. Spans are byte ranges of the source file.

use std::ops::Range;

use super::SyntaxError;

pub type Block = Vec<Expression>;

#[derive(Debug)]
pub struct Module {
    /// Where one more `use` may go. A file without declarations has no such place.
    pub header: Option<usize>,
    pub uses: Vec<Use>,
    /// An error here matters only if the file is to be counted.
    pub types: Result<Vec<(String, Members)>, SyntaxError>,
    /// Every field and method that the file declares, however deeply nested.
    pub signatures: Vec<Signature>,
}

/// A `use` of a URI. FFI declarations are not kept.
#[derive(Debug)]
pub struct Use {
    pub scheme: String,
    pub locator: String,
    pub literal: Range<usize>,
    pub guard: Option<Expression>,
}

#[derive(Debug)]
pub enum Signature {
    Field { name: String, is_bool: bool },
    Method { name: String, takes_bool: bool, returns_bool: bool },
}

#[derive(Debug, Default)]
pub struct Members {
    pub fields: Vec<Variable>,
    pub methods: Vec<Method>,
}

/// A field, parameter or capture.
#[derive(Debug)]
pub struct Variable {
    pub name: String,
    pub is_bool: bool,
    pub value: Option<Expression>,
}

#[derive(Debug)]
pub struct Method {
    pub name: String,
    pub line: u32,
    pub parameters: Vec<Variable>,
    pub returns_bool: bool,
    /// Without its docstring.
    pub body: Block,
}

#[derive(Debug)]
pub struct Expression {
    pub span: Range<usize>,
    pub line: u32,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Truth,
    Text(String),
    Name(String),
    /// `is_bool` is unknown where the type is inferred.
    Local {
        name: String,
        is_bool: Option<bool>,
    },
    Assign(Box<[Expression; 2]>),
    /// Pony has no precedence, so one chain has one operator.
    Infix {
        operator: &'static str,
        operands: Vec<Expression>,
    },
    Not(Box<Expression>),
    Group(Block),
    Postfix(Box<Expression>, Vec<Suffix>),
    If {
        arms: Vec<(Block, Block)>,
        otherwise: Block,
    },
    Ifdef {
        arms: Vec<(Block, Block)>,
        otherwise: Block,
    },
    Iftype {
        arms: Vec<(Block, Block)>,
        otherwise: Block,
    },
    Match {
        subject: Block,
        cases: Vec<Case>,
        otherwise: Block,
    },
    While {
        condition: Block,
        body: Block,
        otherwise: Block,
    },
    Repeat {
        body: Block,
        condition: Block,
        otherwise: Block,
    },
    For {
        names: Vec<String>,
        iterator: Block,
        body: Block,
        otherwise: Block,
    },
    With {
        names: Vec<String>,
        values: Block,
        body: Block,
    },
    /// `body_end` is where an `else` stands, or would.
    Try {
        body: Block,
        body_end: usize,
        otherwise: Block,
        finally: Block,
    },
    Recover(Block),
    Return(Block),
    /// `compile_intrinsic` or `compile_error`: ponyc allows nothing else in its block.
    Directive,
    Object(Members),
    Lambda(Box<Method>),
    /// Anything else, with the expressions inside it.
    Other(Vec<Expression>),
}

#[derive(Debug)]
pub enum Suffix {
    Dot(String),
    Call(Vec<Expression>),
    /// `~name` or `.>name`, after which a call does not give the method's result.
    Other,
}

#[derive(Debug)]
pub struct Case {
    pub line: u32,
    pub pattern: Option<Expression>,
    pub guard: Block,
    /// Empty if the case shares the body of the next one.
    pub body: Block,
}
