//! The tests that run on every system. They need no shell and no other program.

#[path = "../support/mod.rs"]
#[allow(unused_imports)]
mod support;

#[path = "../support/plugin.rs"]
mod plugin;

mod checked_edits;
mod everyday;
mod locks;
mod programs;
mod providers;
mod scripted_provider;
mod stand_in;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

macro_rules! trials {
    ($($module:ident::$test:ident,)*) => {
        vec![$(Trial::test(concat!(stringify!($module), "::", stringify!($test)), || {
            $module::$test();
            Ok(())
        })),*]
    };
}

fn main() -> ExitCode {
    if std::env::var_os(scripted_provider::COOKIE).is_some() {
        return scripted_provider::run();
    }
    if std::env::var_os(stand_in::LOG).is_some() {
        return stand_in::run();
    }
    let trials = trials![
        everyday::the_demo_is_patched_and_restored,
        everyday::a_resource_moves_between_states_and_back,
        everyday::paths_are_stored_with_slashes_and_ignores_match_them,
        everyday::backups_are_private,
        everyday::a_long_path_is_no_obstacle,
        everyday::the_built_in_migrations_pass_their_tests,
        everyday::the_deepest_nesting_does_not_overflow_the_stack,
        locks::a_held_lock_keeps_a_write_out,
        locks::a_waiting_terraform_does_not_write_to_a_lost_file,
        locks::a_killed_write_leaves_a_state_that_is_whole_or_comes_back,
        programs::a_patch_is_tried_in_a_copy_below_the_temporary_folder,
        programs::a_program_that_hangs_is_stopped_with_its_children,
        providers::both_protocols_give_findings_and_notes_and_no_secret,
        providers::one_process_with_no_variable_of_ours_serves_a_fleet,
        providers::a_crash_a_hang_and_nonsense_cost_only_their_entries,
        providers::a_crash_is_not_blamed_on_the_entries_of_other_states,
        providers::a_hang_of_the_whole_process_is_not_blamed_on_the_entries_of_other_states,
        providers::a_provider_that_keeps_hanging_is_asked_nothing_more,
        providers::a_crash_is_noticed_while_the_connection_stays_open,
        providers::a_provider_that_does_not_start_as_it_must_gets_no_entry,
        providers::a_provider_that_dies_once_at_its_start_is_started_again,
        providers::no_provider_outlives_a_run_that_is_killed,
        providers::a_forecast_that_cannot_be_made_fails,
        checked_edits::an_entry_that_the_provider_could_no_longer_read_is_refused,
        checked_edits::an_entry_moves_only_to_a_state_whose_provider_reads_it,
        checked_edits::a_provider_that_does_not_match_the_lock_file_is_not_run,
        checked_edits::a_null_takes_its_type_from_the_schema,
        checked_edits::a_value_of_the_wrong_type_is_replaced_by_one_of_the_schemas_type,
        checked_edits::a_new_type_is_the_work_of_the_providers_mover,
        checked_edits::an_editor_sees_no_secret_and_is_opened_again_after_a_mistake,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
