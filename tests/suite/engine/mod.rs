mod drivers;
mod hosts;
