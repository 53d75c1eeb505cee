//! Reads the whole body of an answer.

use std::io::Read;
use std::time::Duration;

use flate2::bufread::MultiGzDecoder;
use http_body_util::{BodyExt, Limited};
use hyper::Response;
use hyper::header::CONTENT_ENCODING;
use kube::client::Body;
use tokio::time::timeout;

use super::error::ApiError;
use crate::sources::fetch::root_cause;

const DEADLINE: Duration = Duration::from_secs(30);
/// A page is usually about 1 MiB.
const MAX_MIB: usize = 128;

pub async fn whole(response: Response<Body>) -> Result<Vec<u8>, ApiError> {
    let is_gzipped = response.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
    let sent = Limited::new(response.into_body(), MAX_MIB << 20).collect();
    let sent = timeout(DEADLINE, sent).await.map_err(|_| ApiError::silent_for(DEADLINE))?;
    let sent = sent.map_err(|error| ApiError::Unreachable(root_cause(&*error)))?.to_bytes();
    if is_gzipped { inflate(&sent, MAX_MIB) } else { Ok(sent.into()) }
}

fn inflate(gzipped: &[u8], max_mib: usize) -> Result<Vec<u8>, ApiError> {
    let mut inflated = Vec::new();
    match MultiGzDecoder::new(gzipped).take((max_mib << 20) as u64 + 1).read_to_end(&mut inflated) {
        Ok(size) if size > max_mib << 20 => {
            Err(ApiError::Garbled(format!("it is over the limit of {max_mib} MiB")))
        }
        Ok(_) => Ok(inflated),
        Err(_) => Err(ApiError::Garbled("it cannot be decompressed".into())),
    }
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::bufread::GzEncoder;

    use super::*;

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut gzipped = Vec::new();
        GzEncoder::new(bytes, Compression::fast()).read_to_end(&mut gzipped).unwrap();
        gzipped
    }

    #[test]
    fn an_answer_is_inflated_up_to_its_limit_and_refused_past_it() {
        let largest = vec![b' '; 1 << 20];
        assert_eq!(inflate(&gzip(&largest), 1).unwrap(), largest);
        let refused = inflate(&gzip(&vec![b' '; (1 << 20) + 1]), 1).unwrap_err();
        assert!(refused.to_string().ends_with("over the limit of 1 MiB"), "{refused}");
    }

    #[test]
    fn an_answer_that_is_cut_short_is_refused() {
        let gzipped = gzip(br#"{"items": []}"#);
        (0..gzipped.len()).for_each(|length| assert!(inflate(&gzipped[..length], 1).is_err(), "{length}"));
    }
}
