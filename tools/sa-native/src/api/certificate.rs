//! Verifies a server's certificate against the system's roots, and accepts one that is itself a root.
//!
//! `openssl req -x509` marks a self-signed certificate as a CA, which webpki rejects for a server. curl
//! accepts it if it is in `SSL_CERT_FILE`.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};

/// The DER encoding of the OID 2.5.4.3. A tag, a length and the name follow it.
const COMMON_NAME_OID: &[u8] = &[0x06, 0x03, 0x55, 0x04, 0x03];

#[derive(Debug)]
pub struct CertificateVerifier {
    system_verifier: rustls_platform_verifier::Verifier,
}

impl CertificateVerifier {
    pub fn new(provider: Arc<CryptoProvider>) -> Result<Self, Error> {
        Ok(Self { system_verifier: rustls_platform_verifier::Verifier::new(provider)? })
    }
}

impl ServerCertVerifier for CertificateVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let result = self.system_verifier.verify_server_cert(
            certificate,
            intermediates,
            server_name,
            ocsp_response,
            now,
        );
        // webpki checks the validity period first, so an expired certificate has another error.
        if !result.as_ref().is_err_and(is_ca_used_as_server) {
            return result;
        }

        if !rustls_native_certs::load_native_certs().certs.contains(certificate) {
            return Err(CertificateError::UnknownIssuer.into());
        }
        verify_name(certificate, server_name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.system_verifier.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.system_verifier.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.system_verifier.supported_verify_schemes()
    }
}

fn is_ca_used_as_server(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(cause)) = error else { return false };
    matches!(cause.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}

/// As in curl, the common name applies only to a certificate without alternative names.
fn verify_name(certificate: &CertificateDer, server_name: &ServerName) -> Result<(), Error> {
    let result = verify_server_name(&ParsedCertificate::try_from(certificate)?, server_name);
    if let Err(Error::InvalidCertificate(error)) = &result
        && let CertificateError::NotValidForNameContext { presented, .. } = error
        && presented.is_empty()
        && let Ok(parsed_certificate) = webpki::EndEntityCert::try_from(certificate)
        && let Some(common_name) = find_common_name(parsed_certificate.subject())
        && common_name.eq_ignore_ascii_case(server_name.to_str().as_bytes())
    {
        return Ok(());
    }
    result
}

/// A common name has at most 64 characters, so its length is encoded in one byte.
fn find_common_name(subject: &[u8]) -> Option<&[u8]> {
    let offset = memchr::memmem::rfind(subject, COMMON_NAME_OID)? + COMMON_NAME_OID.len();
    let [_tag, length, content @ ..] = &subject[offset..] else { return None };
    content.get(..usize::from(*length))
}
