package actors

// MachineClock is the clock of the stores that a program opens. Only a test replaces it, before it opens any, since
// no process can set the real one for itself alone.
var MachineClock = Clock(WallClock{})
