//! The requests that a client sends to the executor or to the server.

use std::ffi::{OsStr, OsString};
use std::io;
use std::iter;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use sa_os::command::CommandSpec;

const SPAWN_TAG: u8 = b's';
const RELAY_TAG: u8 = b'r';

pub(crate) enum ClientRequest {
    /// Has the three standard streams as its descriptors. The response is a [`SpawnResponse`]. Until then, each
    /// byte from the client is a signal for the process group, and end of file kills the group.
    Spawn(SpawnRequest),
    /// Has a TCP listener as its descriptor, whose connections are relayed to the loopback `port` inside.
    Relay { port: u16 },
}

pub(crate) struct SpawnRequest {
    pub directory: PathBuf,
    /// Never empty.
    pub argv: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
}

/// A raw wait status. A process that cannot start reports that on its stderr, and exits as it would in a shell.
pub(crate) type SpawnResponse = i32;

impl SpawnRequest {
    pub fn from_command(command: &CommandSpec) -> io::Result<Self> {
        let directory = match command.get_directory() {
            Some(directory) => std::path::absolute(directory)?,
            None => std::env::current_dir()?,
        };
        let mut argv = vec![command.get_program().to_owned()];
        argv.extend_from_slice(command.get_args());
        Ok(Self { directory, argv, variables: command.list_variables() })
    }
}

impl ClientRequest {
    /// The fields are terminated by NUL, because JSON cannot hold their bytes and takes longer to parse.
    pub fn encode_bytes(&self) -> io::Result<Vec<u8>> {
        let request = match self {
            Self::Relay { port } => return Ok([&[RELAY_TAG], &port.to_ne_bytes()[..]].concat()),
            Self::Spawn(request) => request,
        };
        let argument_count = OsString::from(request.argv.len().to_string());
        let fields = iter::once(request.directory.as_os_str())
            .chain([argument_count.as_os_str()])
            .chain(request.argv.iter().map(OsString::as_os_str))
            .chain(request.variables.iter().flat_map(|(name, value)| [&**name, &**value]));

        let mut bytes = vec![SPAWN_TAG];
        for field in fields {
            if field.as_bytes().contains(&0) {
                return Err(io::Error::new(
                    io::ErrorKind::InvalidInput,
                    "an argument has a NUL byte",
                ));
            }
            bytes.extend(field.as_bytes());
            bytes.push(0);
        }
        Ok(bytes)
    }

    pub fn decode_bytes(bytes: &[u8]) -> Option<Self> {
        let (&tag, body) = bytes.split_first()?;
        if tag == RELAY_TAG {
            return Some(Self::Relay { port: u16::from_ne_bytes(body.try_into().ok()?) });
        }

        let fields = body.strip_suffix(&[0])?.split(|&byte| byte == 0);
        let mut fields = fields.map(|field| OsStr::from_bytes(field).to_owned());
        let directory = fields.next()?.into();
        let argument_count = fields.next()?.to_str()?.parse().ok()?;
        let argv: Vec<OsString> = fields.by_ref().take(argument_count).collect();
        if argv.is_empty() {
            return None;
        }
        let mut variables = Vec::new();
        while let Some(name) = fields.next() {
            variables.push((name, fields.next()?));
        }
        Some(Self::Spawn(SpawnRequest { directory, argv, variables }))
    }
}
