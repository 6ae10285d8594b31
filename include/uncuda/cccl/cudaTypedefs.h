// CCCL 3's scan includes this header of the driver API, and uses nothing of it.
#pragma once
