//! The shared secret that admits clients and nodes.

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
            .ok_or("the token travels in a header; make NEUROND_TOKEN one line of plain ASCII")?;
        header.set_sensitive(true);
        Ok(Some(Self(header)))
    }

    pub fn header(&self) -> HeaderValue {
        self.0.clone()
    }

    /// Takes a time that does not tell how much of a guess was right.
    pub fn admits(&self, header: &HeaderValue) -> bool {
        let Some((scheme, guess)) = header.as_bytes().split_at_checked(SCHEME.len()) else {
            return false;
        };
        let secret = &self.0.as_bytes()[SCHEME.len()..];
        scheme.eq_ignore_ascii_case(SCHEME.as_bytes()) && bool::from(guess.ct_eq(secret))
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
