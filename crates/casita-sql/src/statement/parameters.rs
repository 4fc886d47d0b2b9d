//! Puts values in the place of question marks. Each becomes one literal token, and is never read as SQL.

use casita_core::error::{Error, Result};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use serde_json::Value;

use super::Tokens;

pub(super) fn filled(tokens: Tokens, values: &[Value]) -> Result<Tokens> {
    let is_mark = |token: &Token| matches!(token, Token::Placeholder(mark) if mark == "?");
    let marks = tokens.iter().filter(|token| is_mark(&token.token)).count();
    if marks != values.len() {
        return Err(Error::parameter(format!(
            "The query has {marks} question marks, and `params` has {} values. Give one for each.",
            values.len()
        )));
    }
    // For each open bracket, whether a BY list has begun in it. There a bare number would be a column's position.
    let (mut values, mut lists) = ((1..).zip(values), vec![false]);
    let mut filled: Tokens = Vec::new();
    for TokenWithSpan { token, span } in tokens {
        let is_by = |token: &Token| matches!(token, Token::Word(word) if word.keyword == Keyword::BY);
        match &token {
            Token::LParen => lists.push(false),
            Token::RParen => drop(lists.pop()),
            other if is_by(other) => lists.last_mut().into_iter().for_each(|has_begun| *has_begun = true),
            _ => {}
        }
        let Some((number, value)) = is_mark(&token).then(|| values.next()).flatten() else {
            filled.push(TokenWithSpan { token, span });
            continue;
        };
        let is_key = lists.last() == Some(&true)
            && filled.last().is_some_and(|last| last.token == Token::Comma || is_by(&last.token));
        let literal = literal(value, is_key).ok_or_else(|| {
            Error::parameter(format!(
                "Value {number} of `params` must be a number, text, a truth value, None, a date, a time, a timestamp or a span, \
                 a decimal of up to 38 digits or bytes. For a list, write a question mark for each item."
            ))
        })?;
        filled.extend(literal.into_iter().map(|token| TokenWithSpan { token, span }));
    }
    Ok(filled)
}

fn literal(value: &Value, is_key: bool) -> Option<Vec<Token>> {
    let word = Token::make_keyword;
    Some(match value {
        Value::Null => vec![word("NULL")],
        Value::Bool(truth) => vec![word(if *truth { "TRUE" } else { "FALSE" })],
        Value::String(text) => vec![Token::SingleQuotedString(text.clone())],
        Value::Number(number) if is_key && number.is_i64() => cast(&number.to_string(), vec![word("BIGINT")]),
        Value::Number(number) => match number.to_string().strip_prefix('-') {
            Some(size) => {
                vec![Token::LParen, Token::Minus, Token::Number(size.to_owned(), false), Token::RParen]
            }
            None => vec![Token::Number(number.to_string(), false)],
        },
        Value::Object(typed) => typed_literal(typed.get("type")?.as_str()?, typed.get("value")?.as_str()?)?,
        Value::Array(_) => return None,
    })
}

/// For what JSON has no type for.
fn typed_literal(kind: &str, text: &str) -> Option<Vec<Token>> {
    let (word, number) = (Token::make_keyword, |number: usize| Token::Number(number.to_string(), false));
    let places =
        text.split_once('.').map_or(0, |(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count());
    let data_type = match kind {
        "binary" => return Some(vec![Token::HexStringLiteral(text.to_owned())]),
        "microseconds" | "nanoseconds" => {
            let span = if kind == "microseconds" { "Duration(Microsecond)" } else { "Duration(Nanosecond)" };
            let end = vec![Token::Comma, Token::SingleQuotedString(span.to_owned()), Token::RParen];
            return Some(
                [vec![word("arrow_cast"), Token::LParen], cast(text, vec![word("BIGINT")]), end].concat(),
            );
        }
        "timestamp" if places > 6 => vec![word("TIMESTAMP"), Token::LParen, number(9), Token::RParen],
        "date" | "time" | "timestamp" | "timestamptz" | "double" => vec![word(&kind.to_uppercase())],
        "decimal" => {
            let whole = text.split('.').next()?.trim_start_matches(['-', '0']).len();
            let digits = Some((whole + places).max(1)).filter(|&digits| digits <= 38)?;
            vec![word("DECIMAL"), Token::LParen, number(digits), Token::Comma, number(places), Token::RParen]
        }
        _ => return None,
    };
    Some(cast(text, data_type))
}

fn cast(text: &str, data_type: Vec<Token>) -> Vec<Token> {
    let word = Token::make_keyword;
    let start = vec![word("CAST"), Token::LParen, Token::SingleQuotedString(text.to_owned()), word("AS")];
    [start, data_type, vec![Token::RParen]].concat()
}
