package machine

// Fault is something that the machine does wrong on purpose.
type Fault string

// The faults.
const (
	CrashAnywhere   Fault = "crash between two messages"
	CrashInWrite    Fault = "crash before a write"
	CrashInSync     Fault = "crash in a sync"
	CrashInRecovery Fault = "crash during recovery"
	CrashInFile     Fault = "crash while a file is written"
	FailedFileRead  Fault = "failed read of a file"
	DamagedFile     Fault = "damaged file"
	FailedWrite     Fault = "failed write"
	FailedSync      Fault = "failed sync"
	FailedRead      Fault = "failed read"
	FullDisk        Fault = "full disk"
	FlippedBit      Fault = "flipped bit"
	TornTransaction Fault = "torn transaction"
	ActorPanic      Fault = "actor panic"
	ClockJump       Fault = "clock jumps ahead"
	ClockStepBack   Fault = "clock steps back"

	LostFrame        Fault = "lost frame"
	DelayedFrames    Fault = "delayed frames"
	OvertakenFrame   Fault = "overtaken frame"
	RepeatedFrame    Fault = "repeated frame"
	EchoedConnection Fault = "connection repeated from its start"

	SlowRequest        Fault = "slow request to the bucket"
	TimedOutRequest    Fault = "request to the bucket times out"
	LostReply          Fault = "lost reply of the bucket"
	CutAnswer          Fault = "answer of the bucket cut short"
	LateChange         Fault = "change to the bucket lands late"
	Throttling         Fault = "bucket throttles"
	BucketOutage       Fault = "outage of the bucket"
	FailedBacklogWrite Fault = "failed write to the backlog"
	CrashInBacklog     Fault = "crash while the backlog is written"
	PowerCut           Fault = "power cut"
)

// Arm makes a fault strike the next time that it can.
func (m *Machine) Arm(f Fault) { m.armed[f] = true }

// Disarm undoes Arm.
func (m *Machine) Disarm() { clear(m.armed) }

// StopFaults ends all faults, makes room on a full disk, and repairs its files.
func (m *Machine) StopFaults() {
	m.Odds = nil
	m.storage.full, m.storage.fullUntil = false, 0
	m.storage.folder.repair()
	m.Disarm()
	if a := m.Archive; a != nil {
		a.downUntil, a.throttled = 0, 0
	}
}

// chance reports whether a fault happens now.
func (m *Machine) chance(f Fault) bool {
	if m.Down() {
		return false
	}
	odds := m.Odds[f]
	if !m.armed[f] && (odds == 0 || m.Rand.Float64() >= odds) {
		return false
	}
	delete(m.armed, f)
	m.Trace.Count("fault: " + string(f))
	return true
}

// strikes reports whether a fault that may fail requests happens now, and counts it if so.
func (m *Machine) strikes(f Fault) bool {
	struck := m.chance(f)
	if struck {
		m.countFault()
	}
	return struck
}

// countFault notes a fault that may fail the requests in progress.
func (m *Machine) countFault() {
	m.ProcessFaults++
	m.TotalFaults++
}

// crashes ends the process if a fault happens now. It reports whether the process has ended, now or earlier.
func (m *Machine) crashes(f Fault) bool {
	if m.chance(f) {
		m.ProcessFaults++
		m.Crash()
	}
	return m.Down()
}

// injected is the value of a panic that is a fault, and not a bug.
type injected struct{}

// mayPanic is called wherever a store's actor calls into the machine: just after each
// send, and at the clock, the disk and the rare paths. So actors panic part way through a message.
func (m *Machine) mayPanic() {
	if b := m.running; b != nil && b.ofStore && b.panicAllowed && m.strikes(ActorPanic) {
		m.Trace.Count("fault: actor panic in a " + b.role)
		m.WritesMayFail = m.WritesMayFail || b.role == "committer"
		panic(injected{})
	}
}
