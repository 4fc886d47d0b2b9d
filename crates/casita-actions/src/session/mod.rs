//! The session itself.

mod end_session;
mod list_actions;
mod list_sessions;
mod session_id;
mod session_name;
mod stop_action;

use casita_engine::registry::{ActionSet, action, served};

pub(crate) static SET: ActionSet = ActionSet {
    name: "session",
    description: "The session itself.",
    actions: &[
        served::<end_session::EndSession>("endSession"),
        action::<list_actions::ListActions>("listActions"),
        served::<list_sessions::ListSessions>("listSessions"),
        served::<session_id::SessionId>("sessionId"),
        served::<session_name::SessionName>("sessionName"),
        action::<stop_action::StopAction>("stopAction"),
    ],
    tasks: &[],
};
