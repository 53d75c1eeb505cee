//! The version of a Karpenter release, or of a provider's.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Version(pub u32, pub u32, pub u32);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("a version is MAJOR.MINOR or MAJOR.MINOR.PATCH, in whole numbers")]
pub struct VersionError;

impl Version {
    /// The first release of its minor version.
    pub fn minor(self) -> Self {
        Self(self.0, self.1, 0)
    }
}

/// Reads a version as labels, image tags and people write it. Providers do not follow SemVer's
/// order: what stands after `-` or `+` names a build of that very release.
impl FromStr for Version {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        let release = text.trim().trim_start_matches(['v', 'V']).split(['-', '+']).next().unwrap_or_default();
        let mut numbers = release.split('.').map(str::parse);
        match [(); 4].map(|()| numbers.next()) {
            [Some(Ok(major)), Some(Ok(minor)), None, _] => Ok(Self(major, minor, 0)),
            [Some(Ok(major)), Some(Ok(minor)), Some(Ok(patch)), None] => Ok(Self(major, minor, patch)),
            _ => Err(VersionError),
        }
    }
}

/// Without a patch number of 0.
impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self(major, minor, 0) => write!(f, "{major}.{minor}"),
            Self(major, minor, patch) => write!(f, "{major}.{minor}.{patch}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_gives_the_same_version() {
        let mut random = fastrand::Rng::with_seed(12);
        for _ in 0..200 {
            let version = Version(random.u32(..3), random.u32(..40), random.u32(..3));
            let [before, after] = [&["", "v", " V"][..], &["", "-aks", "+build.7", "-rc.1\n"]]
                .map(|all| random.choice(all).unwrap());
            assert_eq!(format!("{before}{version}{after}").parse(), Ok(version));
        }
        for text in ["", "1", "latest", "unspecified", "1.x", "1.2.3.4", "1..2", "0-8f2a", "1.99999999999"] {
            assert_eq!(text.parse::<Version>(), Err(VersionError), "{text}");
        }
    }
}
