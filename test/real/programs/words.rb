# Threads, the garbage collector, fibers, a trap and a child.
trapped = Queue.new
trap("USR1") { trapped << "trapped" }

def tally(seed)
  counts = Hash.new(0)
  600_000.times { |i| counts[(i * seed % 50_021).to_s(36)] += 1 }
  counts.keys.sort.first(3)
end

p [7, 11].map { |seed| Thread.new { tally(seed) } }.map(&:value)
squares = Enumerator.new { |out| (1..).each { |n| out << n * n } }
p 200_000.times.sum { squares.next }
Process.kill("USR1", Process.pid)
puts trapped.pop
$stdout.flush
Process.wait(fork { p tally(13) })
p $?.exitstatus
