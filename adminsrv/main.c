#include "adminsrv/adminsrv.h"

int main(int argc, char **argv)
{
    return adm_main(argc, argv);
}
