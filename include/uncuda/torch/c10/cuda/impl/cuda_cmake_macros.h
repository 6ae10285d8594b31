// A CPU build of torch lacks this header, whose macros matter only on Windows.
#pragma once
