/* Reads lines that each hold one instruction in hexadecimal, and prints those whose length is decoded
 * wrongly. */
#include <stdio.h>
#include <stdlib.h>

#include "common/unwind/instruction.h"

int main(void)
{
	for (char line[256]; fgets(line, sizeof line, stdin);) {
		uint8_t code[ARCH_CODE_WINDOW] = {0};
		struct instruction instruction;
		unsigned length = 0;

		for (char *at = line; *at > ' ' && length < sizeof code; at += *at == ' ')
			code[length++] = strtoul(at, &at, 16);
		instruction_decode(code, 0x10000, &instruction);
		if (instruction.length != length)
			fputs(line, stdout);
	}
}
