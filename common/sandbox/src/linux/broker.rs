//! Answers the socket calls that seccomp intercepts.
//!
//! Without a network namespace, each TCP socket is created here and restricted to the loopback interface, which the
//! kernel enforces. The check of `connect` also keeps commands from the host's own services and records denials, but
//! is no guarantee: a thread can change the address after it was read.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use sa_os::namespaces::bind_to_loopback;
use sa_os::poll::{self, PollFd, PollFlags};
use sa_os::seccomp::{PendingSyscall, SyscallListener, SyscallResponse};

use super::relay::spawn_task;
use crate::control_directory::ControlDirectory;
use crate::forwarding::SERVER_PROTOCOL;
use crate::hosts::{HostRules, is_loopback_address};

const SOCKET_TABLE_PATHS: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];
const LISTEN_STATE: &str = "0A";
/// The size of `sockaddr_in6` up to the end of the address.
const ADDRESS_BYTES: usize = 24;

pub(super) struct SocketBroker {
    hosts: Arc<HostRules>,
    directory: ControlDirectory,
    /// The inodes of the sockets that belong to the sandbox.
    own_inodes: HashSet<u64>,
    serve_tool_client: fn(UnixStream),
}

impl SocketBroker {
    pub fn new(
        hosts: Arc<HostRules>,
        directory: ControlDirectory,
        proxy_listener: BorrowedFd,
        serve_tool_client: fn(UnixStream),
    ) -> Self {
        let own_inodes = rustix::fs::fstat(proxy_listener).iter().map(|stat| stat.st_ino).collect();
        Self { hosts, directory, own_inodes, serve_tool_client }
    }

    /// Returns when no process uses the filter of `listener`.
    pub fn serve_syscalls(mut self, listener: &SyscallListener) {
        loop {
            let mut fds = [PollFd::new(listener, PollFlags::IN)];
            if poll::poll_until(&mut fds, None).is_err()
                || fds[0].revents().contains(PollFlags::HUP)
            {
                return;
            }
            let Ok(syscall) = listener.receive_syscall() else { continue };
            let response = match syscall.number {
                libc::SYS_socket => self.handle_socket(&syscall),
                libc::SYS_connect => self.handle_connect(&syscall),
                _ => SyscallResponse::Fail(Errno::NOSYS),
            };
            listener.send_response(&syscall, response);
        }
    }

    fn handle_socket(&mut self, syscall: &PendingSyscall) -> SyscallResponse {
        let [family, type_and_flags, protocol, ..] =
            syscall.arguments.map(|argument| argument as i32);
        let flag_bits = type_and_flags & (libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC);
        let flags = SocketFlags::from_bits_truncate(flag_bits as u32);
        let is_tcp = type_and_flags - flag_bits == libc::SOCK_STREAM
            && matches!(protocol, 0 | libc::IPPROTO_TCP);

        let result = match family {
            libc::AF_UNIX if protocol as u32 == SERVER_PROTOCOL.get() => self.connect_tool_client(),
            libc::AF_INET if is_tcp => self.create_tcp_socket(AddressFamily::INET, flags),
            libc::AF_INET6 if is_tcp => self.create_tcp_socket(AddressFamily::INET6, flags),
            // UDP on loopback would reach the host's DNS resolver, and through it any server.
            libc::AF_INET | libc::AF_INET6 => Err(Errno::PROTONOSUPPORT),
            _ => Err(Errno::ACCESS),
        };
        match result {
            Ok(fd) => SyscallResponse::ReturnFd {
                fd,
                is_close_on_exec: flags.contains(SocketFlags::CLOEXEC),
            },
            Err(errno) => SyscallResponse::Fail(errno),
        }
    }

    fn connect_tool_client(&self) -> Result<OwnedFd, Errno> {
        let (server_end, client_end) = UnixStream::pair().map_err(|_| Errno::MFILE)?;
        let serve_tool_client = self.serve_tool_client;
        spawn_task(move || serve_tool_client(server_end));
        Ok(client_end.into())
    }

    fn create_tcp_socket(
        &mut self,
        family: AddressFamily,
        flags: SocketFlags,
    ) -> Result<OwnedFd, Errno> {
        let socket = rustix::net::socket_with(
            family,
            SocketType::STREAM,
            flags | SocketFlags::CLOEXEC,
            None,
        )?;
        bind_to_loopback(socket.as_fd()).map_err(|_| Errno::ACCESS)?;
        self.own_inodes.insert(rustix::fs::fstat(&socket)?.st_ino);
        Ok(socket)
    }

    fn handle_connect(&self, syscall: &PendingSyscall) -> SyscallResponse {
        let Some(address) = read_address(syscall) else { return SyscallResponse::Continue };
        let host = address.ip().to_canonical().to_string();
        let port = address.port();
        if is_loopback_address(address.ip())
            && (self.hosts.allows_host(&host, port) || !self.has_foreign_listener(port))
        {
            return SyscallResponse::Continue;
        }
        self.directory.append_denial(&host, port);
        SyscallResponse::Fail(Errno::ACCESS)
    }

    /// Whether a process outside the sandbox listens on `port`.
    fn has_foreign_listener(&self, port: u16) -> bool {
        let port_suffix = format!(":{port:04X}");
        for table in SOCKET_TABLE_PATHS.into_iter().flat_map(File::open) {
            for line in BufReader::new(table).lines().map_while(Result::ok).skip(1) {
                let fields: Vec<&str> = line.split_whitespace().collect();
                // The listeners precede the connections.
                let [_, local_address, _, LISTEN_STATE, _, _, _, _, _, inode, ..] = fields[..]
                else {
                    break;
                };
                if local_address.ends_with(&port_suffix)
                    && !inode.parse().is_ok_and(|inode| self.own_inodes.contains(&inode))
                {
                    return true;
                }
            }
        }
        false
    }
}

/// Returns `None` if the argument of `connect` is not an IP address, or if the caller's memory is unreadable.
fn read_address(syscall: &PendingSyscall) -> Option<SocketAddr> {
    let memory = File::open(format!("/proc/{}/mem", syscall.thread_id)).ok()?;
    let mut bytes = [0; ADDRESS_BYTES];
    memory.read_at(&mut bytes, syscall.arguments[1]).ok()?;

    let address = match i32::from(u16::from_ne_bytes([bytes[0], bytes[1]])) {
        libc::AF_INET => IpAddr::from(<[u8; 4]>::try_from(&bytes[4..8]).ok()?),
        libc::AF_INET6 => IpAddr::from(<[u8; 16]>::try_from(&bytes[8..]).ok()?),
        _ => return None,
    };
    Some(SocketAddr::new(address, u16::from_be_bytes([bytes[2], bytes[3]])))
}
