//! Sends length-prefixed messages with file descriptors over a Unix stream socket.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_FD_COUNT: usize = 3;
/// Exceeds the kernel's default limit for the arguments and variables of a process.
const MAX_MESSAGE_BYTES: usize = 8 << 20;

#[cfg(target_os = "linux")]
const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;
#[cfg(not(target_os = "linux"))]
const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();

pub(crate) struct Message<T> {
    pub body: T,
    pub fds: Vec<OwnedFd>,
}

pub(crate) fn send_message(
    mut socket: &UnixStream,
    body: &[u8],
    fds: &[BorrowedFd],
) -> io::Result<()> {
    let bytes = [&(body.len() as u32).to_ne_bytes(), body].concat();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FD_COUNT))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(fds));

    let sent_bytes = retry_on_intr(|| {
        sendmsg(socket, &[IoSlice::new(&bytes)], &mut control, SendFlags::empty())
    })?;
    socket.write_all(&bytes[sent_bytes..])
}

pub(crate) fn receive_message(mut socket: &UnixStream) -> io::Result<Message<Vec<u8>>> {
    let mut header = [0; 4];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FD_COUNT))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = retry_on_intr(|| {
        recvmsg(socket, &mut [IoSliceMut::new(&mut header)], &mut control, RECEIVE_FLAGS)
    })?;
    socket.read_exact(&mut header[received.bytes..])?;

    let mut fds = Vec::new();
    for item in control.drain() {
        if let RecvAncillaryMessage::ScmRights(received_fds) = item {
            fds.extend(received_fds);
        }
    }
    let body_bytes = u32::from_ne_bytes(header) as usize;
    if body_bytes > MAX_MESSAGE_BYTES {
        return Err(io::ErrorKind::ArgumentListTooLong.into());
    }
    let mut body = vec![0; body_bytes];
    socket.read_exact(&mut body)?;
    Ok(Message { body, fds })
}

pub(crate) fn send_json(
    socket: &UnixStream,
    body: &impl Serialize,
    fds: &[BorrowedFd],
) -> io::Result<()> {
    send_message(socket, &serde_json::to_vec(body)?, fds)
}

pub(crate) fn receive_json<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<Message<T>> {
    let Message { body, fds } = receive_message(socket)?;
    Ok(Message { body: serde_json::from_slice(&body)?, fds })
}
