fp_add_folder(fp_support)
