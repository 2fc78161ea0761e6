// One process runs two images in turn: both are kept.
// expect: first_image;burn = 250
// expect: second_image;burn = 250
#include "host.h"
NAMED void first_image(void)
{
	burn(250);
}
NAMED void second_image(void)
{
	burn(250);
}
int main(int argc, char **argv)
{
	if (argc == 1) {
		first_image();
		execl(argv[0], argv[0], "again", NULL);
	}
	second_image();
}
