//go:build cgo

package main

func Example() {
	main()
	// Output:
	// ada orders a lamp: <nil>
	// bob orders a lamp: <nil>
	// cy orders a lamp: sold out
	// ada pays: <nil>
	//   sales: {Item:lamp Cents:2500}
	// bob never pays
	//   stock: {Item:lamp Cents:2500 Count:1}
	// cy orders again: <nil>
	// cy pays: <nil>
	//   sales: {Item:lamp Cents:5000}
}
