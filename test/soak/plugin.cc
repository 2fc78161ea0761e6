/* Loaded and unloaded by the storm. Each FRAME size gives other unwind rules at the same addresses. */
extern "C" int plugin_call(void (*back)(void *), void *argument)
{
	volatile char frame[FRAME];

	for (int i = 0; i < 20000; i++)
		frame[i % FRAME] = (char)i;
	back(argument);
	return sizeof frame;
}
