mod conduct;
mod durability;
mod formulas;
mod ladders;
mod liars;
mod results;
mod upgrade;
mod windows;
