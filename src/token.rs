//! The shared secrets that admit clients and nodes.

use http::HeaderValue;
use subtle::ConstantTimeEq;

const SCHEME: &str = "Bearer ";

/// Holds the `authorization` header that carries the secret. It cannot be printed.
#[derive(Clone)]
pub struct Token(HeaderValue);

impl Token {
    /// Space around a token, such as a file's last newline, is no part of it, and an empty token
    /// is no token.
    pub fn parse(text: Option<&str>) -> Result<Option<Self>, &'static str> {
        let Some(secret) = text.map(str::trim).filter(|secret| !secret.is_empty()) else {
            return Ok(None);
        };
        let mut header = HeaderValue::try_from(format!("{SCHEME}{secret}"))
            .ok()
            .filter(|_| secret.is_ascii())
            .ok_or(
                "a token travels in a header; make NEUROND_TOKEN, and any \
                 NEUROND_READ_TOKEN, one line of plain ASCII",
            )?;
        header.set_sensitive(true);
        Ok(Some(Self(header)))
    }

    pub fn header(&self) -> HeaderValue {
        self.0.clone()
    }

    /// Takes a time that does not tell how much of a guess was right, or the secret's length.
    pub fn admits(&self, header: &HeaderValue) -> bool {
        let Some((scheme, guess)) = header.as_bytes().split_at_checked(SCHEME.len()) else {
            return false;
        };
        let secret = &self.0.as_bytes()[SCHEME.len()..];
        let pairs = guess.iter().zip(secret.iter().cycle());
        let same = pairs.fold(guess.len().ct_eq(&secret.len()), |same, (a, b)| same & a.ct_eq(b));
        scheme.eq_ignore_ascii_case(SCHEME.as_bytes()) && bool::from(same)
    }
}

/// The tokens that guard a server.
#[derive(Clone)]
pub struct Tokens {
    pub full: Token,
    pub read_only: Option<Token>,
}

impl Tokens {
    /// With no token, the server is open.
    pub fn parse(
        full: Option<&str>,
        read_only: Option<&str>,
    ) -> Result<Option<Self>, &'static str> {
        match (Token::parse(full)?, Token::parse(read_only)?) {
            (None, Some(_)) => {
                Err("NEUROND_READ_TOKEN alone would leave every call open; set NEUROND_TOKEN too")
            }
            (Some(full), Some(read_only)) if full.admits(&read_only.0) => {
                Err("NEUROND_READ_TOKEN equals NEUROND_TOKEN; give it a secret of its own")
            }
            (full, read_only) => Ok(full.map(|full| Self { full, read_only })),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_secret_is_admitted() {
        let token = Token::parse(Some("sesame\n")).unwrap().unwrap();
        let admits = |header| token.admits(&HeaderValue::from_static(header));
        assert!(token.admits(&token.header()));
        assert!(admits("Bearer sesame") && admits("bearer sesame"));
        for header in ["", "sesame", "Bearer ", "Bearer sesam", "Bearer sesame1", "Bearer SESAME"] {
            assert!(!admits(header), "{header}");
        }
        assert!(!admits("Bearer sesamesesame"));
    }

    #[test]
    fn a_blank_token_is_none_and_an_unsendable_one_is_refused() {
        for blank in [None, Some(""), Some(" \n")] {
            assert!(Token::parse(blank).unwrap().is_none());
        }
        for unsendable in ["two\nlines", "naïve"] {
            assert!(Token::parse(Some(unsendable)).is_err());
        }
    }
}
