# Turns the output of --help into a manual page.

NR == 1 {
	sub(/^Usage: /, "")
	section("synopsis")
	print escape($0)
	section("description")
	next
}

/^(Options|Commands):$/ {
	section(substr($0, 1, length($0) - 1))
	block = "list"
	listed = 1
	next
}

/^$/ { leave(); next }

# Descriptions begin in column 29, or on a line of their own.
block == "list" && /^                    / {
	sub(/^ +/, "")
	print inline($0)
	next
}

block == "list" {
	sub(/^ +/, "")
	if (/^-/)
		match($0, /^(-., )?--[^ ]+( [^ a-z][^ ]*| [^ ]+$| [^ ]*[|][^ ]*)?/)
	else
		match($0, /^[^ ]+/)
	term = substr($0, 1, RLENGTH)
	$0 = substr($0, RLENGTH + 1)
	sub(/^ +/, "")
	print ".TP\n\\fB" escape(term) "\\fR"
	if ($0 != "")
		print inline($0)
	next
}

listed { section("notes"); listed = 0 }
/^  / { example(substr($0, 3)); next }
{ prose($0) }
