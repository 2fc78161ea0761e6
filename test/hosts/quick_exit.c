// The handlers of quick_exit are part of the run.
// expect: ;farewell = 400
#include "host.h"
NAMED static void farewell(void)
{
	burn(400);
}
int main(void)
{
	at_quick_exit(farewell);
	burn(100);
	quick_exit(0);
}
