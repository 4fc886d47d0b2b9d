//! INSERT, UPDATE, DELETE and MERGE. Each is restated as queries that give the rows to add, or the addresses of the rows
//! to change with their new values. They are put together from the statement's own tokens.

use arrow::datatypes::{DataType, Field};
use casita_core::error::{Error, Result};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword::{
    self, AND, AS, BY, DELETE, DO, FROM, INSERT, INTO, LIMIT, MATCHED, MERGE, NOT, NOTHING, ON, RETURNING,
    SELECT, SET, THEN, UPDATE, USING, VALUES, WHEN, WHERE, WITH,
};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::{Refusal, Select, TableName, Tokens, parser_of, select, table_name};

/// No table of a user's has a control character in its name.
pub(crate) const TARGET: &str = "\u{1}target";
pub(crate) const SOURCE: &str = "\u{1}source";
/// The columns that the target gains.
pub(crate) const ADDRESS: [&str; 2] = ["#block\u{1}", "#row\u{1}"];

pub struct Write {
    pub(crate) table: TableName,
    /// A query that several clauses read as [`SOURCE`], and that must give each the same rows.
    source: Option<Tokens>,
    pub(crate) clauses: Vec<Clause>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    Insert,
    Update,
    Delete,
}

pub(crate) struct Clause {
    pub effect: Effect,
    /// For an INSERT that names none, all of them.
    pub columns: Vec<String>,
    rows: Rows,
}

enum Rows {
    Query(Tokens),
    Values(Vec<Vec<Tokens>>),
    /// The values, and what follows FROM.
    From(Vec<Tokens>, Tokens),
}

impl Write {
    pub(crate) fn source(&self) -> Result<Option<Select>> {
        self.source.clone().map(query).transpose()
    }
}

impl Clause {
    /// Its query, given the fields of its columns. Unless it inserts, the first two results are the address.
    pub(crate) fn select(&self, fields: &[&Field]) -> Result<Select> {
        let has_others = matches!(&self.rows, Rows::Values(rows) if rows.len() > 1);
        let listed = |values: &[Tokens]| {
            self.check_count(values.len(), fields.len())?;
            Ok::<_, Error>(
                values
                    .iter()
                    .zip(fields)
                    .map(|(value, field)| for_column(value, field, has_others))
                    .collect::<Vec<_>>(),
            )
        };
        query(match &self.rows {
            Rows::Query(tokens) => tokens.clone(),
            Rows::Values(rows) => {
                let rows = rows.iter().map(|row| Ok(sql("(?)", &[&commas(listed(row)?)])));
                sql("VALUES ?", &[&commas(rows.collect::<Result<_>>()?)])
            }
            Rows::From(values, from) => {
                let address =
                    ADDRESS.iter().filter(|_| self.effect != Effect::Insert).map(|name| quoted(name));
                sql("SELECT ? FROM ?", &[&commas(address.chain(listed(values)?).collect()), from])
            }
        })
    }

    pub(crate) fn check_count(&self, values: usize, columns: usize) -> Result<()> {
        let remedy = "Name the columns that the values are for, in brackets after the table or INSERT.";
        (values == columns).then_some(()).ok_or_else(|| {
            Error::parameter(format!("There are {values} values for {columns} columns. {remedy}"))
        })
    }
}

/// Brings a value near its column's type, before the other rows of a VALUES can give it theirs. A long literal, too, keeps
/// its digits only where it meets a decimal.
fn for_column(value: &Tokens, field: &Field, has_others: bool) -> Tokens {
    let sole = if let [only] = &value[..] { Some(&only.token) } else { None };
    let is_number = |token: &TokenWithSpan| {
        matches!(token.token, Token::Number(..) | Token::Minus | Token::LParen | Token::RParen)
    };
    match field.data_type() {
        // No column has a default.
        _ if matches!(sole, Some(Token::Word(word)) if word.keyword == Keyword::DEFAULT) => sql("NULL", &[]),
        DataType::Decimal128(digits, places @ 0..) => {
            sql(&format!("CAST(? AS DECIMAL({digits}, {places}))"), &[value])
        }
        own if own.is_integer() && value.iter().all(is_number) => {
            value.iter().map(without_zero_fraction).collect()
        }
        own @ DataType::Timestamp(_, Some(_)) if has_others && !value.iter().all(is_number) => {
            let name = vec![TokenWithSpan::wrap(Token::SingleQuotedString(own.to_string()))];
            sql("arrow_cast(?, ?)", &[value, &name])
        }
        _ => value.clone(),
    }
}

fn without_zero_fraction(token: &TokenWithSpan) -> TokenWithSpan {
    match &token.token {
        Token::Number(digits, is_long)
            if let Some((whole, fraction)) = digits.split_once('.')
                && fraction.bytes().all(|digit| digit == b'0') =>
        {
            TokenWithSpan::wrap(Token::Number(format!("0{whole}"), *is_long))
        }
        _ => token.clone(),
    }
}

fn query(tokens: Tokens) -> Result<Select> {
    select(&mut parser_of(tokens)).map_err(|Refusal(error)| error)
}

/// The tokens of our own text, with a part for each question mark.
fn sql(text: &str, parts: &[&Tokens]) -> Tokens {
    let mut parts = parts.iter();
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize().unwrap_or_default().into_iter();
    let filled = tokens.flat_map(|token| match token {
        Token::Placeholder(_) => parts.next().map(|&part| part.clone()).unwrap_or_default(),
        other => vec![TokenWithSpan::wrap(other)],
    });
    filled.collect()
}

fn commas(items: Vec<Tokens>) -> Tokens {
    items.join(&TokenWithSpan::wrap(Token::Comma))
}

fn quoted(name: &str) -> Tokens {
    vec![TokenWithSpan::wrap(Token::make_word(name, Some('"')))]
}

/// The tokens that `read` passes over.
fn taken<'a, T>(
    parser: &mut Parser<'a>,
    read: impl FnOnce(&mut Parser<'a>) -> Result<T, ParserError>,
) -> Result<Tokens, ParserError> {
    let start = parser.index();
    read(parser)?;
    Ok((start..parser.index()).map(|at| parser.token_at(at).clone()).collect())
}

fn expression(parser: &mut Parser) -> Result<Tokens, ParserError> {
    taken(parser, Parser::parse_expr)
}

fn bracketed<'a, T>(
    parser: &mut Parser<'a>,
    item: impl FnMut(&mut Parser<'a>) -> Result<T, ParserError>,
) -> Result<Vec<T>, ParserError> {
    parser.expect_token(&Token::LParen)?;
    let items = parser.parse_comma_separated(item)?;
    parser.expect_token(&Token::RParen).map(|_| items)
}

/// Without any table's name before it.
fn column(parser: &mut Parser) -> Result<String, ParserError> {
    let first = parser.parse_identifier()?;
    Ok(if parser.consume_token(&Token::Period) { parser.parse_identifier()? } else { first }.value)
}

fn opens_query(parser: &Parser) -> bool {
    let second = parser.peek_nth_token(1).token;
    parser.peek_token().token == Token::LParen
        && (second == Token::LParen
            || matches!(second, Token::Word(word) if [SELECT, WITH, VALUES].contains(&word.keyword)))
}

fn column_list(parser: &mut Parser) -> Result<Vec<String>, ParserError> {
    let has_one = parser.peek_token().token == Token::LParen && !opens_query(parser);
    if has_one { bracketed(parser, column) } else { Ok(Vec::new()) }
}

fn assignments(parser: &mut Parser) -> Result<(Vec<String>, Vec<Tokens>), ParserError> {
    parser.expect_keyword_is(SET)?;
    let assignment = |parser: &mut Parser| {
        Ok((column(parser)?, parser.expect_token(&Token::Eq).and_then(|_| expression(parser))?))
    };
    Ok(parser.parse_comma_separated(assignment)?.into_iter().unzip())
}

/// After the verb.
pub(super) fn parse(parser: &mut Parser, verb: Keyword) -> Result<Write, Refusal> {
    match verb {
        DELETE => parser.expect_keyword_is(FROM)?,
        INSERT | MERGE => parser.expect_keyword_is(INTO)?,
        _ => {}
    }
    let table = table_name(parser)?;
    if verb == INSERT {
        let clause =
            Clause { effect: Effect::Insert, columns: column_list(parser)?, rows: inserted(parser)? };
        return Ok(Write { table, source: None, clauses: vec![clause] });
    }
    let has_alias = parser.parse_keyword(AS)
        || matches!(parser.peek_token().token, Token::Word(word) if ![SET, USING, WHERE, RETURNING, LIMIT].contains(&word.keyword));
    let alias = if has_alias { parser.parse_identifier()?.value } else { table.name.clone() };
    let mut from = sql("? AS ?", &[&quoted(TARGET), &quoted(&alias)]);
    if verb == MERGE {
        return merge(parser, table, &from);
    }
    let (effect, (columns, values)) = if verb == UPDATE {
        (Effect::Update, assignments(parser)?)
    } else {
        (Effect::Delete, Default::default())
    };
    if parser.parse_keyword(if verb == UPDATE { FROM } else { USING }) {
        from.extend(sql(
            ", ?",
            &[&taken(parser, |parser| parser.parse_comma_separated(Parser::parse_table_and_joins))?],
        ));
    }
    if parser.parse_keyword(WHERE) {
        from.extend(sql("WHERE ?", &[&expression(parser)?]));
    }
    Ok(Write {
        table,
        source: None,
        clauses: vec![Clause { effect, columns, rows: Rows::From(values, from) }],
    })
}

fn inserted(parser: &mut Parser) -> Result<Rows, ParserError> {
    Ok(match parser.parse_keyword(VALUES) {
        true => Rows::Values(parser.parse_comma_separated(|parser| bracketed(parser, expression))?),
        false => Rows::Query(taken(parser, Parser::parse_query)?),
    })
}

fn merge(parser: &mut Parser, table: TableName, target: &Tokens) -> Result<Write, Refusal> {
    parser.expect_keyword_is(USING)?;
    let is_query = opens_query(parser);
    let mut source = taken(parser, Parser::parse_table_factor)?;
    let held = is_query.then(|| {
        let mut own = parser_of(source.clone());
        let query = taken(&mut own, |own| {
            own.expect_token(&Token::LParen)
                .and_then(|_| own.parse_query())
                .and_then(|_| own.expect_token(&Token::RParen))
        })?;
        Ok::<_, ParserError>(source.splice(..query.len(), quoted(SOURCE)).collect())
    });
    let held = held.transpose()?;
    parser.expect_keyword_is(ON)?;
    let on = expression(parser)?;
    let joins = [
        sql("? JOIN ? ON ?", &[target, &source, &on]),
        sql("? LEFT ANTI JOIN ? ON ?", &[&source, target, &on]),
        sql("? LEFT ANTI JOIN ? ON ?", &[target, &source, &on]),
    ];
    // For each join, the rows that no earlier clause has taken.
    let (mut left, mut clauses) = ([(); 3].map(|()| sql("TRUE", &[])), Vec::new());
    parser.expect_keyword_is(WHEN)?;
    loop {
        let is_matched = !parser.parse_keyword(NOT);
        parser.expect_keyword_is(MATCHED)?;
        let join = match () {
            _ if is_matched => 0,
            _ if parser.parse_keywords(&[BY, Keyword::SOURCE]) => 2,
            _ => {
                let _ = parser.parse_keywords(&[BY, Keyword::TARGET]);
                1
            }
        };
        let condition = if parser.parse_keyword(AND) { expression(parser)? } else { sql("TRUE", &[]) };
        let from = sql("? WHERE ? AND (?)", &[&joins[join], &left[join], &condition]);
        left[join].extend(sql("AND (?) IS NOT TRUE", &[&condition]));
        parser.expect_keyword_is(THEN)?;
        let (effect, (columns, values)) = match parser.expect_one_of_keywords(if join == 1 {
            &[INSERT, DO]
        } else {
            &[UPDATE, DELETE, DO]
        })? {
            INSERT => {
                let columns = column_list(parser)?;
                parser.expect_keyword_is(VALUES)?;
                (Some(Effect::Insert), (columns, bracketed(parser, expression)?))
            }
            UPDATE => (Some(Effect::Update), assignments(parser)?),
            DELETE => (Some(Effect::Delete), Default::default()),
            _ => (None, parser.expect_keyword_is(NOTHING).map(|()| Default::default())?),
        };
        clauses.extend(effect.map(|effect| Clause { effect, columns, rows: Rows::From(values, from) }));
        if !parser.parse_keyword(WHEN) {
            return Ok(Write { table, source: held, clauses });
        }
    }
}
