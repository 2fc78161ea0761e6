/* Seals records with OpenSSL's AES-GCM, as many as its argument says. */
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	static unsigned char key[32], nonce[12], record[16384], tag[16];
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
	int size;

	if (!EVP_EncryptInit_ex(cipher, EVP_aes_256_gcm(), NULL, key, NULL))
		return 1;
	for (long i = 0; i < rounds; i++)
		if (!EVP_EncryptInit_ex(cipher, NULL, NULL, NULL, nonce) ||
		    !EVP_EncryptUpdate(cipher, record, &size, record, (int)(sizeof record - i % 4 * 4001)) ||
		    !EVP_EncryptFinal_ex(cipher, tag, &size) ||
		    !EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, sizeof tag, tag))
			return 1;
	printf("%d\n", tag[0]);
}
