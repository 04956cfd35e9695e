package main

func Example() {
	main()
	// Output:
	// Three nodes are up. One leads the store, and has the grain of our account.
	//   node 1 deposits 100, and the account has 100
	//   node 2 deposits 100, and the account has 200
	//   node 3 deposits 100, and the account has 300
	//   a withdrawal of 900: not enough money
	// The other two make 20 deposits of 1 each. Half way, the leader stops.
	//   the grain is on one of the two: true
	//   a survivor finds 43 events, and a balance of 340
	//   a survivor finds 43 events, and a balance of 340
}
