//! The macro that repeats a test for each runner.

/// Generates a module `$name` with one test for each runner, or for each listed runner. Each test
/// calls `$body` with an environment that is configured for that runner.
#[macro_export]
macro_rules! test_each_runner {
    ($name:ident, [$($runner:ident),+], $body:expr) => {
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            fn run_test(runner: $crate::Runner) {
                let body: fn(&mut $crate::TestEnvironment) = $body;
                if let Some(mut env) = $crate::TestEnvironment::new().with_runner(runner) {
                    body(&mut env);
                }
            }
            $($crate::test_each_runner!(@test $runner);)+
        }
    };
    ($name:ident, $body:expr) => {
        $crate::test_each_runner!($name, [Pi, NativeOpenai, NativeAnthropic, Claude, Codex], $body);
    };
    (@test Pi) => { $crate::test_each_runner!(@test Pi pi); };
    (@test NativeOpenai) => { $crate::test_each_runner!(@test NativeOpenai native_openai); };
    (@test NativeAnthropic) => { $crate::test_each_runner!(@test NativeAnthropic native_anthropic); };
    (@test Claude) => { $crate::test_each_runner!(@test Claude claude); };
    (@test Codex) => { $crate::test_each_runner!(@test Codex codex); };
    (@test $runner:ident $test:ident) => {
        #[test]
        fn $test() {
            run_test($crate::Runner::$runner);
        }
    };
}
