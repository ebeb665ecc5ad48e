# An example: a few lines each of English, German and Spanish, and six sentences new to the model.

        .equ LANGUAGES, 3
        .equ SENTENCES, 6
        .equ EXAMPLE_SEED, 0x2545F491

        .section .rodata
texts:
        .ascii "the baker opens her shop when the street is still dark and the first train has not "
        .ascii "yet left the station. she is thinking of the children who will be standing there "
        .ascii "with their coins in the morning, and of the old man that always asks for something "
        .ascii "warm. it was her father who taught her how to work with flour and water, and they "
        .asciz "would often sing together while they were waiting for the bread. "

        .ascii "der lehrer geht jeden morgen mit seinem hund durch den wald, und die kinder aus der "
        .ascii "schule kennen ihn schon von weitem. wenn es nicht regnet, setzen sie sich auf eine "
        .ascii "bank und sprechen über die geschichten, die sie gelesen haben. ich habe ihn auch "
        .ascii "einmal gesehen, aber das ist schon lange her, und ich weiß nicht, ob er sich noch "
        .asciz "an mich und meine schwester erinnern kann. "

        .ascii "la casa de mis abuelos está en un pueblo de la costa, y todos los veranos vamos con "
        .ascii "los niños para pasar unos días en la playa. por las mañanas compramos el pescado "
        .ascii "que traen los barcos, y por la tarde nos sentamos en el patio con los vecinos, que "
        .ascii "siempre tienen una historia para contar. es un lugar donde el tiempo pasa despacio "
        .asciz "y las noches son largas cuando no se puede dormir. "
names:  .asciz "English: ", "German:  ", "Spanish: "
        .equ NAME_BYTES, 10
sentences:
        .asciz "the weather was cold and they were walking to the other side of the town"
        .asciz "ich kann den schlüssel nicht finden, und die nachbarn sind schon gegangen"
        .asciz "los amigos de mi hermana están en el mercado para comprar las naranjas"
        .asciz "mañana por la noche vamos a cenar con todos los que trabajan en la tienda"
        .asciz "she is writing a letter to her brother, who has been there for the winter"
        .asciz "wir haben eine kleine wohnung in der stadt und sehen die kirche von oben"

        .bss
        .balign ALIGNMENT
profiles:
        .space LANGUAGES * PROFILE_BYTES
query:  .space PROFILE_BYTES

        .text

# Write to a0 the profile of the string at s0, and move s0 on to the next string.
        .macro profile_next
        mv    a1, s0
.Lnext\@:
        lbu   t0, 0(s0)
        addi  s0, s0, 1
        bnez  t0, .Lnext\@
        sub   a2, s0, a1
        addi  a2, a2, -1
        jal   ngram_profile
        .endm

# s0 = a text, s1 = a profile or the sentence just read, s2 = texts left.
function _start
        li    a0, EXAMPLE_SEED
        jal   ngram_reset
        la    s0, texts
        la    s1, profiles
        li    s2, LANGUAGES
1:      mv    a0, s1
        profile_next
        li    t0, PROFILE_BYTES
        add   s1, s1, t0
        addi  s2, s2, -1
        bnez  s2, 1b

        la    s0, sentences
        li    s2, SENTENCES
2:      mv    s1, s0
        la    a0, query
        profile_next
        la    a0, query
        la    a1, profiles
        li    a2, LANGUAGES
        jal   ngram_nearest
        li    t0, NAME_BYTES
        mul   a0, a0, t0
        la    t0, names
        add   a0, a0, t0
        host_call PRINT_STRING
        mv    a0, s1
        host_call PRINT_STRING
        print_text "\n"
        addi  s2, s2, -1
        bnez  s2, 2b
        li    a0, 0
        host_call EXIT
end _start
