mod drivers;
mod hosts;
mod mailboxes;
