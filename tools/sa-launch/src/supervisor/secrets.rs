//! Provides the redactor for the secrets in the supervisor's environment, which its child processes inherit.

use sa_model::SecretRedactor;
use sa_os::environment;

pub fn create_redactor() -> SecretRedactor {
    SecretRedactor::from_variables(environment::list_variables())
}
